"""Shares out an experiment's measurements among new ideas, repeats and the final estimate. There is no I/O here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.experiment.state import ExperimentState

_MOST_FINAL_PAIRS = 8
_FEWEST_FINAL_PAIRS = 4
# A thorough experiment takes at most this many measurements for each trial, on average, and usually about half.
_MOST_FOR_A_TRIAL = 8
_USUAL_FOR_A_TRIAL = 5
_FEWEST_TRIALS_COUNTED = 10
# Time is no reason to save on measurements that take less than this part of a trial's time.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Pace:
    is_thorough: bool  # Ideas are scarcer than measurements.
    spare: float  # This many measurements may go to repeats.


def choose_pace(keys: Experiment, state: ExperimentState, seconds_left: float = math.inf, waiting: int = 0) -> Pace:
    """`waiting` is how many other trials are under way. Each of them needs a measurement."""
    judged = len(state.trials)
    spare = measurements_left(keys, state) - waiting
    trials_left = keys.trials - judged if keys.trials else math.inf
    has_measurements = spare >= _USUAL_FOR_A_TRIAL * trials_left
    if not (has_measurements and _has_time(keys, state, seconds_left, trials_left)):
        return Pace(False, spare)
    if not keys.confidence:
        allowed = _MOST_FOR_A_TRIAL * max(judged + 1, _FEWEST_TRIALS_COUNTED) - 2 * _MOST_FINAL_PAIRS
        spare = min(spare, allowed - state.measurements - waiting)
    return Pace(True, spare)


def measurements_left(keys: Experiment, state: ExperimentState) -> float:
    """How many more measurements trials may have. Those of the final estimate are set aside."""
    if not keys.measurements:
        return math.inf
    return keys.measurements - state.measurements - 2 * final_pairs(keys, state)


def final_pairs(keys: Experiment, state: ExperimentState) -> int:
    """On how many fresh seeds the baseline and the best are measured at the end. Without noise, one is enough."""
    if not state.noise:
        return 1
    return noisy_final_pairs(keys, state)


def noisy_final_pairs(keys: Experiment, state: ExperimentState) -> int:
    if not (keys.measurements or keys.until):
        return _MOST_FINAL_PAIRS
    total = keys.measurements or state.measurements
    pairs = min(max(total // 50, _FEWEST_FINAL_PAIRS), _MOST_FINAL_PAIRS)
    if keys.measurements:
        return min(pairs, keys.measurements // 4)
    return pairs


def final_seconds(keys: Experiment, state: ExperimentState) -> float:
    """About how long the final measurements take. The holdout is taken to be as slow as the metric."""
    commands = 2 if keys.holdout else 1
    return commands * final_pairs(keys, state) * (state.baseline.metric_seconds + state.best.metric_seconds)


def _has_time(keys: Experiment, state: ExperimentState, seconds_left: float, trials_left: float) -> bool:
    """Whether repeats would cost next to no ideas before the deadline."""
    if seconds_left == math.inf:
        return True
    if not state.trials:
        return False
    measuring = state.best.metric_seconds
    trial = fmean(row.seconds for row in state.trials)
    needed = trials_left * (trial + _USUAL_FOR_A_TRIAL * measuring) / keys.parallel
    return measuring < _NEGLIGIBLE * trial or needed < seconds_left
