"""What the trials so far say about the noise, about the effect of a typical idea, and about the best commit's luck.

Each belief is a normal distribution. Samples are signed so that more is better, and a commit's Nth sample has seed N.
"""

from __future__ import annotations

import math
from functools import cached_property
from statistics import NormalDist, fmean

from mdfleet.workflows.experiment.judging.estimate import pooled_deviation
from mdfleet.workflows.experiment.state import ExperimentState

# Ideas and noise change as a night goes on, so only the most recent evidence counts.
_RECENT_TRIALS = 100
_RECENT_REPEATS = 30
_FEWEST_LEADS = 5
# No idea counts as more than this many standard deviations from the usual, since real ideas have outliers.
_MOST_SURPRISE = 3
# Luck is taken to explain no more than this many standard deviations of a score.
_MOST_LUCK = 2


class Beliefs:
    def __init__(self, state: ExperimentState) -> None:
        self._state = state
        self._best = state.best
        self._rows = state.rows[-_RECENT_TRIALS:]
        self._leads = [row.finding.lead for row in self._rows if row.finding]

    @cached_property
    def noise(self) -> float:
        """The standard deviation of that part of a measurement's noise which a shared seed does not cancel."""
        overall = self._state.noise
        # Until trials have been repeated, half of the variance is taken to be shared. That guess counts as two repeats.
        scatters = [overall / math.sqrt(2)] * 2
        for row in self._rows:
            if row.finding:
                scatters += [row.finding.scatter] * (len(row.samples) - 1)
        recent = scatters[-_RECENT_REPEATS:]
        return max(math.hypot(*recent) / math.sqrt(len(recent)), overall / 1000)

    @cached_property
    def level(self) -> NormalDist:
        """What the best commit would score on the first seed without luck. It was chosen for a high score."""
        best = self._best
        if best.finding:
            level = NormalDist(*best.finding.level)
        else:
            level = NormalDist(fmean([best.samples[0], fmean(best.samples)]), 0.8 * self.noise)

        # If the trials since then fell further short than ideas usually do, the best was luckier than it seemed.
        since = []
        for row in reversed(self._rows):
            if row is best:
                break
            if row.finding:
                since.append(row.samples[0])
        if since:
            usual = self._effect_of(self._leads)
            error = math.hypot(usual.stdev, self.noise) / math.sqrt(len(since))
            level = combine(level, NormalDist(fmean(since) - usual.mean, error))

        reach = _MOST_LUCK * self.noise
        return NormalDist(min(max(level.mean, best.samples[0] - reach), best.samples[0] + reach), level.stdev)

    def usual_effect(self, lead: float) -> NormalDist:
        """The effects of ideas in general, counting one whose first sample is `lead` above the level."""
        usual = self._effect_of([*self._leads, lead])
        return NormalDist(usual.mean, max(usual.stdev, abs(lead - usual.mean) / _MOST_SURPRISE))

    def _effect_of(self, leads: list[float]) -> NormalDist:
        if len(leads) < _FEWEST_LEADS:
            return NormalDist(-self.noise, 2 * self.noise)
        # A lead is an effect plus noise. At least half of the leads' variance is put down to the effects.
        spread = max(pooled_deviation([leads]), self.noise)
        share = max(1 - (self.noise / spread) ** 2, 0.5)
        return NormalDist(min(fmean(leads), 0), spread * math.sqrt(share))


def combine(first: NormalDist, second: NormalDist) -> NormalDist:
    """Join two independent estimates of one quantity. The more precise one weighs more."""
    total = math.hypot(first.stdev, second.stdev)
    first_weight = (second.stdev / total) ** 2
    second_weight = (first.stdev / total) ** 2
    return NormalDist(first_weight * first.mean + second_weight * second.mean, first.stdev / total * second.stdev)
