"""Decides whether to keep a trial, and how often to measure it. There is no I/O here: the caller takes the samples.

A trial is kept if its expected effect is a gain. Some flukes pass, and cost little. The claim that must be right is the
final one, which `estimate.py` makes on fresh seeds.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean

from mdfleet.workflows.experiment.judging.beliefs import Beliefs, combine
from mdfleet.workflows.experiment.judging.estimate import Estimate, pooled_deviation
from mdfleet.workflows.experiment.judging.pace import Pace
from mdfleet.workflows.experiment.state import ExperimentState, Finding

BASELINE_SAMPLES = 3
# A metric counts as deterministic if this many samples of the baseline are identical.
DETERMINISTIC_SAMPLES = 4
MOST_SAMPLES = 16
_MOST_FRUGAL_SAMPLES = 4
_STRICT_SAMPLES = 13
# If measurements are plentiful, a call is close while the effect is within this many standard errors of the bar.
_CLOSE = 2.0

# A sampler returns a commit's sample for a seed, and measures it only if that has not been done.
Sampler = Callable[[int], float]


class NoMoreSamples(Exception):
    """A sampler raises this to have the verdict given on the samples so far."""


@dataclass(frozen=True)
class Bar:
    """What a trial must achieve."""

    min_gain: float = 0.0
    confidence: float | None = None
    is_preferred: bool = False  # The trial is faster or simpler than the best, so an equal score is enough.


@dataclass(frozen=True)
class Verdict:
    keep: bool
    samples: Sequence[float]
    finding: Finding | None = None


def sample_baseline(sampler: Sampler) -> list[float]:
    samples = [sampler(seed) for seed in range(1, BASELINE_SAMPLES + 1)]
    while len(set(samples)) == 1 and len(samples) < DETERMINISTIC_SAMPLES:
        samples.append(sampler(len(samples) + 1))
    return samples


class Judge:
    """Compares one trial, whose sample on the first seed is `first`, with the state's best commit."""

    def __init__(self, state: ExperimentState, bar: Bar, pace: Pace, first: float) -> None:
        self._bar = bar
        self._pace = pace
        self._spare = pace.spare
        self._samples = [first]
        self._best = list(state.best.samples)
        self._is_exact = not state.noise
        self._beliefs = Beliefs(state)

    def wants_repeat(self) -> bool:
        if self._is_exact or self._repeat_cost() > self._spare:
            return False
        count = len(self._samples)
        # A change that has no effect at all gives the very same scores.
        if self._is_tie() and (count > 1 or not self._pace.is_thorough):
            return False
        if self._bar.confidence:
            return count < _STRICT_SAMPLES and self._margin() > -1 / count
        if self._pace.is_thorough:
            is_unconfirmed_gain = count == 1 and self._margin() > 0
            return is_unconfirmed_gain or (count < MOST_SAMPLES and abs(self._margin()) < _CLOSE)
        return count < _MOST_FRUGAL_SAMPLES and self._repeat_is_worth_more_than_an_idea()

    def decide(self, sample_trial: Sampler, sample_best: Sampler) -> Verdict:
        """Measure both commits on further seeds for as long as that is worth it."""
        with contextlib.suppress(NoMoreSamples):
            while self.wants_repeat():
                self._spare -= self._repeat_cost()
                seed = len(self._samples) + 1
                if seed > len(self._best):
                    self._best.append(sample_best(seed))
                self._samples.append(sample_trial(seed))
        return self.verdict()

    def verdict(self) -> Verdict:
        """The verdict on the samples so far."""
        if self._is_exact:
            return Verdict(self._passes_exactly(), self._samples)
        if self._is_tie():
            return Verdict(self._bar.is_preferred, self._samples)
        level = combine(self._beliefs.level + self._effect_without_first(), self._measured(self._samples[0]))
        finding = Finding(self._lead, self._scatter(), (level.mean, level.stdev))
        return Verdict(self._passes(), self._samples, finding)

    # The rules.

    def _passes_exactly(self) -> bool:
        gain = self._samples[0] - self._best[0]
        # In floating point, 0.3 - 0.2 is slightly less than 0.1.
        is_enough = gain >= self._needed() or math.isclose(gain, self._needed())
        return is_enough and (gain > 0 or self._bar.is_preferred)

    def _passes(self) -> bool:
        if self._bar.confidence:
            if len(self._samples) < _STRICT_SAMPLES:
                return False
            # The first seed is left out, since the trial was selected for its score on that one.
            fresh = Estimate(self._best[1:_STRICT_SAMPLES], self._samples[1:])
            return fresh.chance_of_gain(self._needed()) >= self._bar.confidence
        if self._pace.is_thorough:
            return self._margin() > 0.7
        return self._margin() > 0

    def _needed(self) -> float:
        """The least effect for which the trial is kept."""
        if not self._bar.is_preferred:
            return self._bar.min_gain
        if self._is_exact:
            return -self._bar.min_gain
        return -max(self._bar.min_gain, self._beliefs.noise / 2)

    def _repeat_is_worth_more_than_an_idea(self) -> bool:
        """A repeat pays if it changes the verdict. A new idea pays if it is a gain. Compare their mean returns."""
        effect = self._effect()
        # This is how far repeats may move the expected effect. The factor allows for more than one repeat.
        shift = 2 * effect.stdev * (effect.stdev / math.hypot(effect.stdev, math.sqrt(2) * self._beliefs.noise))
        repeat = _mean_above_zero(NormalDist(-abs(effect.mean - self._needed()), shift))
        idea = _mean_above_zero(self._usual_effect)
        # A sample of the best commit counts half, because later trials use it too.
        return repeat > idea * (1 + self._repeat_cost()) / 2

    # What the samples say.

    def _margin(self) -> float:
        """By how many standard errors the expected effect exceeds what is needed."""
        return -self._effect().zscore(self._needed())

    def _effect(self) -> NormalDist:
        first_seed = self._measured(self._samples[0]) - self._beliefs.level
        return combine(self._effect_without_first(), first_seed)

    def _effect_without_first(self) -> NormalDist:
        effect = self._usual_effect
        if self._bar.is_preferred:
            effect -= effect.mean  # A change that aims at speed or simplicity is not expected to be a worse idea.
        later = self._differences()[1:]
        if later:
            effect = combine(effect, NormalDist(fmean(later), self._noise() * math.sqrt(2 / len(later))))
        return effect

    def _measured(self, sample: float) -> NormalDist:
        return NormalDist(sample, self._noise())

    def _noise(self) -> float:
        """A change can make the metric much noisier, which the noise of other trials would hide."""
        scatter = self._scatter()
        if scatter > 2 * self._beliefs.noise:
            return scatter
        return self._beliefs.noise

    def _scatter(self) -> float:
        return pooled_deviation([self._differences()]) / math.sqrt(2)

    @cached_property
    def _lead(self) -> float:
        return self._samples[0] - self._beliefs.level.mean

    @cached_property
    def _usual_effect(self) -> NormalDist:
        return self._beliefs.usual_effect(self._lead)

    def _differences(self) -> list[float]:
        return [sample - best for sample, best in zip(self._samples, self._best, strict=False)]

    def _is_tie(self) -> bool:
        return not any(self._differences())

    def _repeat_cost(self) -> int:
        """A repeat takes two measurements if the best commit has no sample on that seed."""
        return 1 if len(self._best) > len(self._samples) else 2


def _mean_above_zero(belief: NormalDist) -> float:
    """The mean of max(x, 0)."""
    z = belief.mean / belief.stdev
    return belief.stdev * (NormalDist().pdf(z) + z * NormalDist().cdf(z))
