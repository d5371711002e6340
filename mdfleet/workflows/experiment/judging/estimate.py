"""The gain of one commit over another, with its interval. Both commits were measured on the same seeds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev

import msgspec

COVERAGE = 0.95


class Estimate(msgspec.Struct, frozen=True):
    """Each sample is signed so that more is better. The samples at one index share a seed."""

    before: Sequence[float]
    after: Sequence[float]

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in zip(self.before, self.after, strict=True)]

    @property
    def gain(self) -> float:
        return fmean(self.differences)

    @property
    def low(self) -> float:
        return self.gain - self._margin()

    @property
    def high(self) -> float:
        return self.gain + self._margin()

    @property
    def is_clear(self) -> bool:
        return self.low > 0

    def with_pair(self, before: float, after: float) -> Estimate:
        return Estimate([*self.before, before], [*self.after, after])

    def chance_of_gain(self, at_least: float = 0.0) -> float:
        """One minus the p-value of a one-sided paired t-test."""
        error = self._standard_error()
        if not error:
            return float(self.gain > at_least)
        return _t_distribution((self.gain - at_least) / error, len(self.before) - 1)

    def _standard_error(self) -> float:
        if len(self.before) < 2:
            return 0.0
        return stdev(self.differences) / math.sqrt(len(self.before))

    def _margin(self) -> float:
        error = self._standard_error()
        if not error:
            return 0.0
        return error * t_quantile((1 + COVERAGE) / 2, len(self.before) - 1)


NO_SAMPLES = Estimate((), ())


@cache
def t_quantile(probability: float, freedom: int) -> float:
    """A quantile in the upper half of Student's t distribution, found by bisection."""
    low, high = 0.0, 1000.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        if _t_distribution(middle, freedom) < probability:
            low = middle
        else:
            high = middle
    return high


def _t_distribution(t: float, freedom: int) -> float:
    """The chance that Student's t is below `t`. The standard library lacks this, and SciPy is large.

    With t = sqrt(freedom) * tan(angle), the density is proportional to cos(angle) ** (freedom - 1).
    """
    angle = math.atan(t / math.sqrt(freedom))
    return 0.5 + 0.5 * _cosine_integral(freedom - 1, angle) / _cosine_integral(freedom - 1, math.pi / 2)


def _cosine_integral(power: int, angle: float) -> float:
    """The integral of cos(x) ** power from 0 to `angle`."""
    if power == 0:
        return angle
    if power == 1:
        return math.sin(angle)
    boundary = math.cos(angle) ** (power - 1) * math.sin(angle)
    return (boundary + (power - 1) * _cosine_integral(power - 2, angle)) / power


def pooled_deviation(groups: Sequence[Sequence[float]]) -> float:
    """The standard deviation within the groups."""
    residuals = []
    for group in groups:
        # Subtracting the first sample makes the result exactly 0 for identical samples.
        offsets = [sample - group[0] for sample in group]
        mean = fmean(offsets)
        residuals += [offset - mean for offset in offsets]
    freedom = sum(len(group) - 1 for group in groups)
    # A sum of squares would overflow for a metric that diverges, and hypot does not.
    return math.hypot(*residuals) / math.sqrt(freedom or 1)
