"""An experiment's state, as it is saved in `notes/ID/experiment.json`. The stored names are a file format.

A trial is over once its row has been saved there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from statistics import fmean
from typing import Any

import msgspec

from mdfleet import words
from mdfleet.workflows.experiment.judge import Judge

_FEWEST_DIGITS = 4
_MOST_DIGITS = 12

# Formatting a score needs the noise. Judges are cached so that a report does not compute it again for each row.
_cached_judge = lru_cache(maxsize=16)(Judge)


class TrialStatus(StrEnum):
    BASELINE = "baseline"
    KEEP = "keep"
    DISCARD = "discard"
    CRASH = "crash"
    REFUSED = "refused"


class MetricRules(msgspec.Struct, frozen=True):
    """How commits are measured. This is fixed at the baseline, so that all scores can be compared."""

    metric: str
    goal: int  # The goal is 1 to maximise the metric, and -1 to minimise it.
    pattern: str | None


class TrialRow(msgspec.Struct, frozen=True):
    """The result of one trial. Trial 0 is the baseline."""

    trial: int
    commit: str  # The commit is empty if the trial was ended before it had saved any work.
    status: TrialStatus
    hypothesis: str
    samples: Sequence[float] = ()  # Each sample is multiplied by the goal, so that more is always better.
    seconds: float = 0.0
    cost_usd: float | None = None
    note: str = ""  # The note explains the status.


class ExperimentState(msgspec.Struct):
    rules: MetricRules
    rows: list[TrialRow] = msgspec.field(default_factory=list)  # Rows are in the order in which they were judged.
    best_output: str = ""
    trials_spawned: int = msgspec.field(default=0, name="hired")
    # For each trial's number, this counts how often the trial was sent back because of a conflict.
    redos: dict[str, int] = msgspec.field(default_factory=dict)
    stopped: str = ""  # Once no more trials may start, this says why.
    holdout: Sequence[float] = ()  # The holdout's scores at the baseline and at the best, with their own sign.
    # The doubt is None until the final measurement. After that it is the reason to ask the user, or else empty.
    doubt: str | None = None
    asked: bool = False  # The user has been asked about the doubt.

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> ExperimentState:
        return msgspec.convert(saved, cls)

    @property
    def direction(self) -> str:
        return "higher" if self.rules.goal > 0 else "lower"

    @property
    def kept(self) -> list[TrialRow]:
        """The baseline and then each gain. Each gain's commit is on top of the one before."""
        return [row for row in self.rows if row.status in (TrialStatus.BASELINE, TrialStatus.KEEP)]

    @property
    def baseline(self) -> TrialRow:
        return self.rows[0]

    @property
    def best(self) -> TrialRow:
        return self.kept[-1]

    @property
    def noise(self) -> float:
        """The standard deviation of one measurement. It is 0 for a deterministic metric."""
        return self.make_judge().noise

    def find_row(self, trial: int) -> TrialRow | None:
        for row in self.rows:
            if row.trial == trial:
                return row
        return None

    def make_judge(self, min_gain: float = 0.0, against: str | None = None) -> Judge:
        """Make a Judge that compares with the best commit so far, or with the earlier best commit `against`."""
        samples = []
        for row in self.kept:
            samples.append(tuple(row.samples))
            if row.commit == against:
                break
        return _cached_judge(tuple(samples), min_gain)

    def mean_score(self, row: TrialRow) -> float | None:
        """A trial's mean score, with the sign that the metric printed."""
        if not row.samples:
            return None
        return self.rules.goal * fmean(row.samples) + 0.0  # Adding zero turns -0.0 into 0.0.

    def format_score(self, row: TrialRow) -> str:
        """A trial's score as text, which is empty if the trial has no score."""
        score = self.mean_score(row)
        if score is None:
            return ""
        return self.format_number(score)

    def format_number(self, value: float) -> str:
        """Keep the digits that mean something, which reach down to about a hundredth of the noise."""
        digits = _MOST_DIGITS
        noise = self.noise
        if noise and value:
            meaningful = math.floor(math.log10(abs(value))) - math.floor(math.log10(noise)) + 3
            digits = min(max(meaningful, _FEWEST_DIGITS), _MOST_DIGITS)
        rounded = float(f"{value:.{digits}g}")
        return f"{rounded:.{_MOST_DIGITS}g}"

    def format_outcome(self, row: TrialRow) -> str:
        """A trial's status, score and note, as in `discard 0.91 (no gain)`."""
        parts = [str(row.status)]
        if row.samples:
            parts.append(self.format_score(row))
        if row.note:
            parts.append(f"({words.shorten(row.note, 300)})")
        return " ".join(parts)
