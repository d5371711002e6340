"""The statistics that tell a gain from noise. There is no I/O here: callers pass in a function that takes a sample.

Samples are signed so that more is better. A trial is measured once. If that looks like a gain, it is measured again,
and only the new samples count, since the first was selected for being high. The trial is kept if a one-sided t-test
puts it ahead of the best commit so far.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import NamedTuple

# This significance level applies to each confirmation, so that a hundred trials are unlikely to keep any fluke.
ALPHA = 0.001
# A metric counts as deterministic if this many samples of the baseline are identical.
DETERMINISTIC_SAMPLES = 4
BASELINE_SAMPLES = 8
CONFIRMATION_SAMPLES = 8
# A trial goes on being measured only while it is ahead by this many standard deviations.
MIN_LEAD = 0.5

# A sampler takes one sample. Its argument is how many more may be asked for, which it can start on early.
Sampler = Callable[[int], float]
Samples = Sequence[float]


class Confirmation(NamedTuple):
    keep: bool
    samples: list[float]


def sample_baseline(sampler: Sampler) -> list[float]:
    samples = take_samples(sampler, DETERMINISTIC_SAMPLES)
    if len(set(samples)) > 1:
        samples += take_samples(sampler, BASELINE_SAMPLES - DETERMINISTIC_SAMPLES)
    return samples


def take_samples(sampler: Sampler, count: int) -> list[float]:
    return [sampler(remaining) for remaining in reversed(range(count))]


@dataclass(frozen=True)
class Judge:
    """Compares a trial with the best commit. `kept` has the samples of the baseline and of each gain, the best last."""

    kept: Sequence[Samples]
    min_gain: float = 0.0

    @cached_property
    def best(self) -> float:
        return fmean(self.kept[-1])

    @cached_property
    def noise(self) -> float:
        return _pooled_deviation(self.kept)

    def is_promising(self, sample: float) -> bool:
        """Whether a trial's first sample is good enough to be worth confirming."""
        gain = sample - self.best
        return gain > MIN_LEAD * self.noise and self._reaches_min_gain(gain + 2 * self.noise)

    def confirm(self, sampler: Sampler, known: float | None) -> Confirmation:
        """Measure a commit until it is clear whether to keep it. `known` is an earlier sample of the same commit."""
        if not self.noise:
            if known is None:
                known = sampler(0)
            return Confirmation(self.is_promising(known), [known])

        samples: list[float] = []
        for remaining in reversed(range(CONFIRMATION_SAMPLES)):
            samples.append(sampler(remaining))
            gain = fmean(samples) - self.best
            if len(samples) > 1 and gain <= MIN_LEAD * self.noise:
                return Confirmation(False, samples)
        keep = self._reaches_min_gain(gain) and is_ahead(samples, self.kept[-1], self.kept[:-1])
        return Confirmation(keep, samples)

    def _reaches_min_gain(self, gain: float) -> bool:
        # In floating point, 0.3 - 0.2 is slightly less than 0.1.
        return gain >= self.min_gain or math.isclose(gain, self.min_gain)


def is_ahead(first: Samples, second: Samples, others: Sequence[Samples] = (), alpha: float = ALPHA) -> bool:
    """Whether `first` exceeds `second` by more than noise explains. `others` only help to estimate the noise."""
    groups = [first, second, *others]
    deviation = _pooled_deviation(groups)

    # A change can make the metric much noisier. The pooled figure would hide that, so its own deviation is used.
    first_deviation = _pooled_deviation([first])
    if first_deviation <= 2 * _pooled_deviation([second, *others]):
        first_deviation = deviation

    lead = fmean(first) - fmean(second)
    standard_error = math.hypot(first_deviation / math.sqrt(len(first)), deviation / math.sqrt(len(second)))
    if not standard_error:
        return lead > 0
    return lead > _t_quantile(1 - alpha, _degrees_of_freedom(groups)) * standard_error


def _degrees_of_freedom(groups: Sequence[Samples]) -> int:
    return sum(len(group) - 1 for group in groups)


def _pooled_deviation(groups: Sequence[Samples]) -> float:
    """The standard deviation within the groups."""
    residuals = []
    for group in groups:
        # Subtracting the first sample makes the result exactly 0 for identical samples.
        offsets = [sample - group[0] for sample in group]
        mean = fmean(offsets)
        residuals += [offset - mean for offset in offsets]
    # A sum of squares would overflow for a metric that diverges, and hypot does not.
    return math.hypot(*residuals) / math.sqrt(_degrees_of_freedom(groups) or 1)


def _t_quantile(probability: float, freedom: int) -> float:
    """Student's t, by its expansion around the normal distribution. It is within 1% from six degrees of freedom up."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
