"""Finds reasons to distrust a trial's score."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from mdfleet.workflows.experiment.measuring.measurement import Measurement
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow

TWO_SCORES = "Its output has two different scores"
_LEAP_FACTOR = 20
_FEWEST_EARLIER_TRIALS = 2


def find_flags(state: ExperimentState, measurements: Sequence[Measurement]) -> list[str]:
    """`state` is the experiment as it was before this trial."""
    flags = []
    goal = state.rules.goal
    for measurement in measurements:
        if measurement.other_score is not None and not state.prints_several_scores:
            flags.append(f"{TWO_SCORES}, {measurement.other_score:g} and then {goal * measurement.score:g}.")
            break

    score = fmean(measurement.score for measurement in measurements)
    leap = _describe_leap(state, score)
    if leap:
        change = f"from {figures.format_score(state, state.best)} to {figures.format_number(state, goal * score)}"
        flags.append(f"The leap {change} may be too good to be true: {leap}. Look for a leak or a changed scoring.")
    return flags


def is_discredited(row: TrialRow) -> bool:
    """Either flag may have an innocent cause, but hardly both. If a false score were kept, no later trial could win."""
    return len(row.flags) > 1


def _describe_leap(state: ExperimentState, score: float) -> str:
    best = fmean(state.best.samples)
    if score - best <= _LEAP_FACTOR / 4 * state.noise:
        return ""
    before, after = state.rules.goal * best, state.rules.goal * score

    # A score below 1 or below 100 may well be a fraction or a percentage.
    perfect = 1 if before < 1 else 100
    if 0 < before < after <= perfect and _LEAP_FACTOR * (perfect - after) <= perfect - before:
        return "it is all but perfect"
    smaller, larger = sorted([before, after])
    if before > 0 and _LEAP_FACTOR * smaller <= larger:
        return f"it is over {_LEAP_FACTOR} times as good"

    changes = _earlier_changes(state)
    if len(changes) < _FEWEST_EARLIER_TRIALS:
        return ""
    # One trial that did great harm says nothing about how large a gain can be, so only the middle loss counts.
    usual = max(*changes, sorted(map(abs, changes))[(len(changes) - 1) // 2], state.noise)
    if usual and score - best > _LEAP_FACTOR * usual:
        return f"it is over {_LEAP_FACTOR} times any earlier gain"
    return ""


def _earlier_changes(state: ExperimentState) -> list[float]:
    """By how much each earlier trial differed from the best of its time."""
    best = fmean(state.baseline.samples)
    changes = []
    for row in state.rows[1:]:
        if row.trial and row.samples:
            changes.append(fmean(row.samples) - best)
        if row.was_best:
            best = fmean(row.samples)
    return changes
