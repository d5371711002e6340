"""The judge's verdicts, alone and over simulated nights. benchmarks/experiments.py simulates more of them."""

from statistics import fmean

import pytest
from simulated_night import Night, Simulation, World, perfect_knowledge, plain_loop

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.experiment.judging.judge import Bar, Judge
from mdfleet.workflows.experiment.judging.pace import Pace, choose_pace, final_seconds
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus

FRUGAL = Pace(is_thorough=False, spare=100)
THOROUGH = Pace(is_thorough=True, spare=100)
NOISY = [0.0, 1.0, -1.0]


def state_with(baseline, **fields):
    state = ExperimentState(MetricRules("", 1, None))
    state.rows.append(TrialRow(0, "", TrialStatus.BASELINE, "", baseline, **fields))
    return state


def judge(state, effect, bar=None, pace=FRUGAL):
    """Judge a trial that scores about `effect` more than the best on each seed, and add its row."""

    def sample_best(seed):
        state.add_sample_of_best(state.best.samples[0])
        return state.best.samples[-1]

    def sample_trial(seed):
        return state.best.samples[seed - 1] + effect * (1 + 0.01 * (seed > 1) * (-1) ** seed)

    verdict = Judge(state, bar or Bar(), pace, sample_trial(1)).decide(sample_trial, sample_best)
    status = TrialStatus.KEEP if verdict.keep else TrialStatus.DISCARD
    state.rows.append(TrialRow(len(state.rows), "", status, "", verdict.samples, finding=verdict.finding))
    return verdict


@pytest.mark.parametrize(("world", "least"), [(World(-1, 1.5, 0.7), 0.85), (World(-2, 3, 0), 0.85)])
def test_with_few_measurements_it_gains_nearly_what_a_plain_loop_does(world, least):
    nights = [Simulation(Night(world, number), measurements=100) for number in range(40)]
    plain = fmean(plain_loop(Night(world, number), 100) for number in range(40))

    assert fmean(night.best.truth for night in nights) >= least * plain
    assert {night.state.measurements for night in nights} == {100}


def test_with_few_ideas_it_gains_most_of_what_they_hold():
    world = World(-1, 1.5, 0)
    nights = [Simulation(Night(world, number), trials=100) for number in range(8)]
    perfect = fmean(perfect_knowledge(Night(world, number), 100) for number in range(8))

    assert fmean(night.best.truth for night in nights) >= 0.75 * perfect
    assert max(night.state.measurements for night in nights) <= 800


def test_ideas_without_effect_rarely_end_in_a_claim():
    nights = [Simulation(Night(World(0, 0, 0), number), measurements=24) for number in range(200)]

    assert fmean(night.claims_a_gain for night in nights) <= 0.05
    assert fmean(night.covers_the_truth for night in nights) >= 0.9


def test_confidence_keeps_real_gains_and_next_to_no_flukes():
    flukes = [Simulation(Night(World(0, 0, 0), number), trials=40, confidence=0.999) for number in range(10)]
    gains = Simulation(Night(World(3, 0, 0), 0), trials=20, confidence=0.999)

    assert sum(len(night.state.kept) - 1 for night in flukes) <= 1
    assert len(gains.state.kept) - 1 >= 16


@pytest.mark.parametrize("pace", [FRUGAL, THOROUGH])
@pytest.mark.parametrize("usual", [-5, -1e9, 0])
def test_a_real_gain_is_kept_however_bad_the_ideas_before_it_were(pace, usual):
    state = state_with(NOISY)
    assert not any(judge(state, usual, pace=pace).keep for _ in range(40))
    assert judge(state, 4, pace=pace).keep


def test_a_run_of_terrible_ideas_does_not_make_a_bad_one_look_good():
    state = state_with(NOISY)
    for effect in [-1, -2, 2, -1, -3] * 8 + [-7] * 20:
        judge(state, effect)
    assert not judge(state, -3).keep


def test_a_change_that_gives_the_same_score_is_kept_only_if_it_is_preferred():
    for baseline in (NOISY, [2.0] * 4):
        assert not judge(state_with(baseline), 0).keep
        assert judge(state_with(baseline), 0, Bar(is_preferred=True)).keep
        assert not judge(state_with(baseline), -3, Bar(is_preferred=True)).keep


def test_a_clear_gain_below_min_gain_is_not_kept():
    assert judge(state_with([0.1, -0.1, 0]), 5, Bar(min_gain=4), THOROUGH).keep
    assert not judge(state_with([0.1, -0.1, 0]), 5, Bar(min_gain=6), THOROUGH).keep
    assert Judge(state_with([0.2] * 4), Bar(min_gain=0.1), FRUGAL, 0.3).verdict().keep


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scores_too_large_or_small_to_square_are_judged_like_any(scale):
    state = state_with([sample * scale for sample in NOISY])
    assert [judge(state, effect * scale).keep for effect in [-4, 5] * 4] == [False, True] * 4


@pytest.mark.parametrize(
    ("keys", "seconds_left", "metric_seconds", "is_thorough"),
    [
        ({}, None, 60, True),
        ({"measurements": 100}, None, 60, False),
        ({"measurements": 100, "trials": 60}, None, 60, False),
        ({"measurements": 800, "trials": 60}, None, 60, True),
        ({"until": "8h"}, 28_000, 60, False),
        ({"until": "8h"}, 28_000, 0.5, True),
        ({"until": "8h", "trials": 10}, 28_000, 60, True),
        ({"until": "8h", "trials": 200}, 28_000, 60, False),
    ],
)
def test_what_is_plentiful_is_spent(keys, seconds_left, metric_seconds, is_thorough):
    state = state_with(NOISY, metric_seconds=metric_seconds)
    state.rows.append(TrialRow(1, "", TrialStatus.DISCARD, "", [0], seconds=200))
    pace = choose_pace(Experiment("", 1, **keys), state, seconds_left or float("inf"))
    assert pace.is_thorough is is_thorough


def test_time_is_set_aside_for_the_final_seeds_and_the_holdout():
    state = state_with(NOISY, metric_seconds=60)
    assert final_seconds(Experiment("", 1, until="8h"), state) == 8 * 60
    assert final_seconds(Experiment("", 1, until="8h", holdout="./test"), state) == 16 * 60
