"""Telling gains from noise, by seeded simulation. `pytest -s` prints the rates."""

import random
from functools import partial

import pytest

from mdfleet.workflows.experiment import judge
from mdfleet.workflows.experiment.judge import Judge

# Each has a mean of 0 and a standard deviation of 1.
NOISES = {
    "normal": lambda rng: rng.gauss(0, 1),
    "skewed": lambda rng: rng.expovariate(1) - 1,
    "outliers": lambda rng: rng.gauss(0, 5 if rng.random() < 0.05 else 1) / 2.2**0.5,
}


class SimulatedExperiment:
    """An experiment whose true score is known."""

    def __init__(self, noise, seed):
        self.noise = partial(noise, random.Random(seed))
        self.truth = 0.0
        self.runs = 0
        self.judge = Judge([judge.sample_baseline(lambda _: self.noise())])

    def keeps(self, effect, spread=1):
        def sample(remaining=0):
            self.runs += 1
            return self.truth + effect + spread * self.noise()

        first = sample()
        if not self.judge.is_promising(first):
            return False
        keep, samples = self.judge.confirm(sample, first)
        if keep:
            self.truth += effect
            self.judge = Judge([*self.judge.kept, samples])
        return keep


@pytest.mark.parametrize("noise", NOISES)
def test_flukes_are_rarely_kept_and_three_sigma_gains_mostly_are(noise):
    experiments = [SimulatedExperiment(NOISES[noise], seed) for seed in range(300)]
    flukes = [sum(experiment.keeps(0) for _ in range(40)) for experiment in experiments]
    kept, with_fluke = sum(flukes) / 12_000, sum(map(bool, flukes)) / 300
    runs = sum(experiment.runs for experiment in experiments) / 12_000
    experiments = [SimulatedExperiment(NOISES[noise], seed) for seed in range(300, 600)]
    first, second, third = (sum(experiment.keeps(3) for experiment in experiments) / 300 for _ in range(3))

    print(f"\n{noise}: no effect kept {kept:.2%}, experiments with a fluke {with_fluke:.1%}, runs a trial {runs:.2f}")
    print(f"{noise}: three-sigma gains kept {(first + second + third) / 3:.1%}, the first of an experiment {first:.1%}")
    assert kept <= 0.005 and with_fluke <= 0.05 and runs < 2.5
    assert min(first, second, third) >= 0.8


def test_a_change_that_only_adds_noise_is_rarely_kept():
    assert sum(SimulatedExperiment(NOISES["normal"], seed).keeps(0, spread=10) for seed in range(500)) <= 10


def test_a_clear_gain_below_min_gain_is_not_kept():
    noisy = [[0.1, -0.1] * 4]
    assert Judge(noisy, min_gain=4).confirm(lambda _: 5, None)[0]
    assert not Judge(noisy, min_gain=6).confirm(lambda _: 5, None)[0]
    assert Judge([[0.2] * 4], min_gain=0.1).confirm(lambda _: 0.3, None)[0]
    assert not Judge([[0.2] * 4]).confirm(lambda _: 0.2, None)[0]


def test_scores_too_large_to_square_are_judged_like_any():
    assert judge.is_ahead([9e200, 9.1e200, 9.2e200], [1e200, 1.1e200, 1.2e200] * 2)
