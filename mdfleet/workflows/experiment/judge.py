"""Telling a gain from noise. Pure: it is given a way to take samples, which are signed so that more is better.

A trial is measured once. If that looks like a gain it is measured afresh, and only the fresh samples count, since the
first was chosen for being lucky. It is kept if a one-sided t-test puts it ahead of the best so far.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean

ALPHA = 0.001  # for each confirmation, so that a night of a hundred trials is unlikely to keep any fluke
SAME = 4  # baseline samples that must be identical for a metric to count as deterministic
BASELINE = 8
CONFIRM = 8
SCREEN = 0.5  # standard deviations by which a trial must be ahead to go on being measured

Sample = Callable[[int], float]  # is told how many more may be asked for
Samples = Sequence[float]


def baseline(sample: Sample) -> list[float]:
    taken = repeat(sample, SAME)
    return taken if len(set(taken)) == 1 else taken + repeat(sample, BASELINE - SAME)


def repeat(sample: Sample, times: int) -> list[float]:
    return [sample(more) for more in reversed(range(times))]


@dataclass(frozen=True)
class Judge:
    kept: Sequence[Samples]  # of the baseline and each kept commit; the last is the best
    min_gain: float = 0.0

    @cached_property
    def best(self) -> float:
        return fmean(self.kept[-1])

    @cached_property
    def noise(self) -> float:
        return _pooled(self.kept)[0]

    def promising(self, value: float) -> bool:
        """Whether one sample is worth confirming."""
        gain = value - self.best
        return gain > SCREEN * self.noise and self._enough(gain + 2 * self.noise)

    def confirm(self, sample: Sample, known: float | None) -> tuple[bool, list[float]]:
        """Whether to keep a commit, and its samples. `known` is an earlier sample of this very commit."""
        if not self.noise:
            value = sample(0) if known is None else known
            return self.promising(value), [value]
        taken = [sample(CONFIRM - 1)]
        while len(taken) < CONFIRM:
            taken.append(sample(CONFIRM - 1 - len(taken)))
            if fmean(taken) - self.best <= SCREEN * self.noise:
                return False, taken
        return self._enough(fmean(taken) - self.best) and is_ahead(taken, self.kept[-1], self.kept[:-1]), taken

    def _enough(self, gain: float) -> bool:
        return gain >= self.min_gain or math.isclose(gain, self.min_gain)  # 0.3 - 0.2 is not quite 0.1


def is_ahead(first: Samples, second: Samples, others: Sequence[Samples] = (), alpha: float = ALPHA) -> bool:
    """Whether `first` exceeds `second` by more than noise explains. `others` help to estimate the noise."""
    spread, freedom = _pooled([first, second, *others])
    # A change can make the metric noisier, and must not hide behind the calm of the rest.
    alone = _pooled([first])[0]
    own = alone if alone > 2 * _pooled([second, *others])[0] else spread
    error = math.hypot(own / math.sqrt(len(first)), spread / math.sqrt(len(second)))
    return fmean(first) - fmean(second) > (_t_quantile(1 - alpha, freedom) * error if error else 0)


def _pooled(groups: Sequence[Samples]) -> tuple[float, int]:
    """The standard deviation within the groups, and its degrees of freedom."""
    freedom = sum(len(group) - 1 for group in groups)
    offsets = [[value - group[0] for value in group] for group in groups]  # so that equal samples give exactly 0
    deviations = [offset - fmean(group) for group in offsets for offset in group]
    return math.hypot(*deviations) / math.sqrt(freedom or 1), freedom  # a diverging metric would overflow a square


def _t_quantile(probability: float, freedom: int) -> float:
    """Student's t, by its expansion around the normal: within 1% from six degrees of freedom up."""
    z = NormalDist().inv_cdf(probability)
    resolved = ((z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return z + sum(term / freedom**power for power, term in enumerate(resolved, 1))
