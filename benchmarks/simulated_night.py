"""A night of ideas whose true effects are known, gone through by mdfleet's own judge or by a plain loop.

Ideas have independent, additive effects, in units of one measurement's noise.
"""

import math
import random
from dataclasses import dataclass, field
from functools import partial

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.experiment.judging import judge, pace
from mdfleet.workflows.experiment.judging.estimate import Estimate
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus


@dataclass(frozen=True)
class World:
    mean: float
    spread: float
    shared: float  # the part of the noise's variance that all commits have in common on the same seed
    inherited: float = 0  # the correlation of the rest of the noise with that of the commit's parent

    def __str__(self):
        text = f"{self.mean:g}, {self.spread:g}, {self.shared:g}"
        if self.inherited:
            text += f", inherited {self.inherited:g}"
        return text


@dataclass
class Commit:
    truth: float = 0.0
    parent: "Commit | None" = None
    luck: dict = field(default_factory=dict)  # by seed


class Night:
    """Nights with the same number have the same ideas, in the same order."""

    def __init__(self, world, number):
        self.world = world
        self._ideas = random.Random(f"ideas {number}")
        self._noise = random.Random(f"noise {number}")
        self._shared_luck = {}

    def try_idea(self, parent):
        return Commit(parent.truth + self._ideas.gauss(self.world.mean, self.world.spread), parent)

    def measure(self, commit, seed):
        if seed not in self._shared_luck:
            self._shared_luck[seed] = self._noise.gauss(0, math.sqrt(self.world.shared))
        return commit.truth + self._shared_luck[seed] + self._own_luck(commit, seed)

    def _own_luck(self, commit, seed):
        if seed not in commit.luck:
            luck = self._noise.gauss(0, math.sqrt(1 - self.world.shared))
            inherited = self.world.inherited
            if inherited and commit.parent:
                luck = inherited * self._own_luck(commit.parent, seed) + math.sqrt(1 - inherited**2) * luck
            commit.luck[seed] = luck
        return commit.luck[seed]


def plain_loop(night, measurements):
    """Measure each idea once, on one seed, and keep it if the number went up. Return the true gain."""
    best = Commit()
    for _ in range(measurements - 1):
        trial = night.try_idea(best)
        if night.measure(trial, 1) > night.measure(best, 1):
            best = trial
    return best.truth


def perfect_knowledge(night, ideas):
    return sum(max(night.try_idea(Commit()).truth, 0) for _ in range(ideas))


class Simulation:
    """One night of mdfleet, with the keys given. `best.truth` is the true gain, and `state.final` is the claim."""

    def __init__(self, night, **keys):
        self.night = night
        self.keys = Experiment("simulated", 1, **keys)
        self.state = ExperimentState(MetricRules("simulated", 1, None))
        self.baseline = self.best = Commit()
        samples = judge.sample_baseline(partial(self._measure, self.baseline))
        self.state.rows.append(TrialRow(0, "", TrialStatus.BASELINE, "", samples))
        while pace.measurements_left(self.keys, self.state) > 0 and len(self.state.rows) - 1 != self.keys.trials:
            self._judge(night.try_idea(self.best))
        if self.best is not self.baseline:
            self._measure_finally()

    @property
    def claims_a_gain(self):
        return self.state.final is not None and self.state.final.is_clear

    @property
    def covers_the_truth(self):
        """If nothing was kept, there is no interval, and the gain is rightly given as none."""
        return self.state.final is None or self.state.final.low <= self.best.truth <= self.state.final.high

    def _measure(self, commit, seed):
        self.state.measurements += 1
        return self.night.measure(commit, seed)

    def _sample_best(self, seed):
        sample = self._measure(self.best, seed)
        self.state.add_sample_of_best(sample)
        return sample

    def _judge(self, trial):
        first = self._measure(trial, 1)
        bar = judge.Bar(self.keys.min_gain, self.keys.confidence)
        trial_judge = judge.Judge(self.state, bar, pace.choose_pace(self.keys, self.state), first)
        verdict = trial_judge.decide(partial(self._measure, trial), self._sample_best)
        status = TrialStatus.DISCARD
        if verdict.keep:
            status = TrialStatus.KEEP
            self.best = trial
        self.state.rows.append(TrialRow(len(self.state.rows), "", status, "", verdict.samples, finding=verdict.finding))

    def _measure_finally(self):
        seeds = [self.state.last_fresh_seed + 1 + index for index in range(pace.final_pairs(self.keys, self.state))]
        before = [self._measure(self.baseline, seed) for seed in seeds]
        self.state.final = Estimate(before, [self._measure(self.best, seed) for seed in seeds])
