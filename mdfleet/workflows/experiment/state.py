"""All that an experiment knows, as kept in `notes/ID/experiment.json`. A trial is over once its row is saved here."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from statistics import fmean
from typing import Any

from mdfleet import words
from mdfleet.workflows.experiment.judge import Judge

_judge = lru_cache(maxsize=16)(Judge)  # every figure that is shown asks for the noise


class TrialStatus(StrEnum):
    BASELINE = "baseline"
    KEEP = "keep"
    DISCARD = "discard"
    CRASH = "crash"
    REFUSED = "refused"


@dataclass(frozen=True)
class Rules:
    """How commits are measured. Fixed at the baseline, since scores taken otherwise could not be compared."""

    metric: str
    goal: int
    pattern: str | None


@dataclass(frozen=True)
class Row:
    trial: int
    commit: str  # empty if it was ended before it had saved any work
    status: str
    hypothesis: str
    samples: Sequence[float] = ()  # signed so that more is better
    seconds: float = 0.0
    cost_usd: float | None = None
    note: str = ""  # why it came out so


@dataclass
class ExperimentState:
    rules: Rules
    rows: list[Row] = field(default_factory=list)  # in the order judged
    best_output: str = ""
    hired: int = 0
    redos: dict[str, int] = field(default_factory=dict)  # how often a trial went back over a conflict
    stopped: str = ""  # why no more trials start
    holdout: Sequence[float] = ()  # of the baseline and the best, in the metric's own sign
    doubt: str | None = None  # once the last look is over: why a person should decide, or nothing
    asked: bool = False

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> ExperimentState:
        return cls(**{**data, "rules": Rules(**data["rules"]), "rows": [Row(**row) for row in data["rows"]]})

    @property
    def direction(self) -> str:
        return "higher" if self.rules.goal > 0 else "lower"

    @property
    def kept(self) -> list[Row]:
        """The baseline, then each gain on top of the last."""
        return [row for row in self.rows if row.status in (TrialStatus.BASELINE, TrialStatus.KEEP)]

    def row(self, trial: int) -> Row | None:
        return next((row for row in self.rows if row.trial == trial), None)

    def judge(self, min_gain: float = 0.0, at: str | None = None) -> Judge:
        """Against the best so far, or against the commit `at`, which once was the best."""
        kept = self.kept
        end = next((index for index, row in enumerate(kept, 1) if row.commit == at), len(kept))
        return _judge(tuple(tuple(row.samples) for row in kept[:end]), min_gain)

    def metric(self, row: Row) -> float | None:
        return self.rules.goal * fmean(row.samples) + 0.0 if row.samples else None

    def shown(self, row: Row) -> str:
        value = self.metric(row)
        return "" if value is None else self.figure(value)

    def figure(self, value: float) -> str:
        """With the digits that mean something: down to about a hundredth of the noise."""
        noise = self.judge().noise
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(noise)) + 3 if noise and value else 12
        return f"{float(f'{value:.{min(max(digits, 4), 12)}g}'):.12g}"

    def outcome(self, row: Row) -> str:
        return " ".join(filter(None, [row.status, self.shown(row), row.note and f"({words.shorten(row.note, 300)})"]))
