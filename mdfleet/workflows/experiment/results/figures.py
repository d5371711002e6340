"""Formats an experiment's scores and its final estimate, with only the digits that mean something."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mdfleet import words
from mdfleet.workflows.experiment.judging.estimate import COVERAGE, Estimate
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow, TrialStatus

_FEWEST_DIGITS = 4
_MOST_DIGITS = 12

_PAST_TENSE = {TrialStatus.KEEP: "kept", TrialStatus.DISCARD: "discarded", TrialStatus.CRASH: "crashed"}


def format_number(state: ExperimentState, value: float) -> str:
    """The digits reach down to about a hundredth of the noise."""
    return _rounded(value, _digits_down_to(value, state.noise / 100, _FEWEST_DIGITS))


def format_score(state: ExperimentState, row: TrialRow) -> str:
    """A trial's score as text, which is empty if the trial has no score."""
    score = state.mean_score(row)
    if score is None:
        return ""
    return format_number(state, score)


def format_change(state: ExperimentState, scores: Sequence[float]) -> str:
    """The scores before and after, as in `0.83 → 0.98`."""
    return " → ".join(format_number(state, score) for score in scores)


def format_outcome(state: ExperimentState, row: TrialRow) -> str:
    """A trial's status, score and note, as in `discard 0.91 (no gain)`."""
    return " ".join([row.status, *_score_and_note(state, row)])


def format_verdict(state: ExperimentState, row: TrialRow) -> str:
    """The same for the audit trail, which tells what happened, as in `discarded, 0.91 (no gain)`."""
    happened = _PAST_TENSE.get(row.status, row.status)
    details = " ".join(_score_and_note(state, row))
    if not row.samples:
        return f"{happened} {details}".strip()
    return f"{happened}, {details}"


def _score_and_note(state: ExperimentState, row: TrialRow) -> list[str]:
    parts = []
    if row.samples:
        parts.append(format_score(state, row))
    if row.note:
        parts.append(f"({words.shorten(row.note, 300)})")
    return parts


def describe_interval(final: Estimate) -> str:
    """An estimate of the gain, as in `a gain of 0.5 (95% interval: 0.2 to 0.8)`."""
    # The ends of the interval get as many digits as tell them apart.
    digits = _digits_down_to(final.gain, (final.high - final.low) / 10, fewest=2)
    gain, low, high = (_rounded(value, digits) for value in (final.gain, final.low, final.high))
    return f"a gain of {gain} ({COVERAGE:.0%} interval: {low} to {high})"


def describe_gain(state: ExperimentState) -> str:
    """The final estimate in a sentence, which is empty until that has been made."""
    final = state.final
    if final is None:
        return ""
    change = format_change(state, state.final_scores())
    if len(final.before) == 1:
        return f"Measured once more: {change}, a gain of {final.gain:.6g} (the baseline showed no noise)."
    if final.low == final.high:  # An interval of no width would claim more than a few seeds can show.
        return f"On {len(final.before)} fresh seeds: {change}, a gain of {final.gain:.6g} on each."
    return f"On {len(final.before)} fresh seeds: {change}, {describe_interval(final)}."


def _digits_down_to(value: float, step: float, fewest: int) -> int:
    """How many significant digits of `value` show a change of `step`."""
    if not (value and step):
        return _MOST_DIGITS
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(step)) + 1
    return min(max(digits, fewest), _MOST_DIGITS)


def _rounded(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.{_MOST_DIGITS}g}"
