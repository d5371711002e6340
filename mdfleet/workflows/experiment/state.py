"""An experiment's state, as it is saved in `notes/ID/experiment.json`. The stored names are a file format.

A trial is over once its row has been saved there.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any

import msgspec

from mdfleet.workflows.experiment.judging.estimate import NO_SAMPLES, Estimate, pooled_deviation


class TrialStatus(StrEnum):
    BASELINE = "baseline"
    KEEP = "keep"
    DISCARD = "discard"
    CRASH = "crash"
    REFUSED = "refused"
    DROPPED = "dropped"  # It was kept, and the user then took its gain out.


_KEPT = frozenset({TrialStatus.BASELINE, TrialStatus.KEEP})


class MetricRules(msgspec.Struct, frozen=True):
    """How commits are measured. This is fixed at the baseline, so that all scores can be compared."""

    metric: str
    goal: int  # The goal is 1 to maximise the metric, and -1 to minimise it.
    pattern: str | None


class Finding(msgspec.Struct, frozen=True):
    """What the judge learned from a trial of a noisy metric, for later trials. See `judging/beliefs.py`."""

    lead: float  # This is by how much the first sample exceeded the level of the best commit.
    scatter: float  # This is the noise that the trial's repeats showed.
    level: tuple[float, float]  # These are the mean and the standard deviation of the trial's own level.


class TrialRow(msgspec.Struct, frozen=True):
    """The result of one trial.

    Trial 0 is the baseline. A later row with that number is a commit from which the trials started anew, after a gain
    was dropped or the target had moved. Its hypothesis says which.
    """

    trial: int
    commit: str  # The commit is empty if the trial was ended before it had saved any work.
    status: TrialStatus
    hypothesis: str
    # The Nth sample has the seed N. Each is multiplied by the goal, so that more is always better.
    samples: Sequence[float] = ()
    seconds: float = 0.0
    cost_usd: float | None = None
    note: str = ""  # The note explains the status.
    finding: Finding | None = None
    metric_seconds: float = 0.0  # This is how long one run of the metric took.
    tracked: Mapping[str, float] = {}
    flags: Sequence[str] = ()  # Each is a reason to distrust the score.
    preferred_for: str = ""  # If an equal score was enough for this trial, this says why, as in "simpler".

    @property
    def was_best(self) -> bool:
        return self.status in (TrialStatus.BASELINE, TrialStatus.KEEP, TrialStatus.DROPPED)


class Night(msgspec.Struct, frozen=True):
    """How an earlier night ended."""

    trials: Sequence[int]
    result: str
    holdout: Sequence[float]
    stopped: str
    commit: str  # This is the commit that landed, or else empty.


class ExperimentState(msgspec.Struct):
    rules: MetricRules
    rows: list[TrialRow] = msgspec.field(default_factory=list)  # Rows are in the order in which they were judged.
    best_output: str = ""
    # These two are keyed by a trial's number: part of a recent trial's output, and the idea that a trial was given.
    outputs: dict[str, str] = msgspec.field(default_factory=dict)
    ideas: dict[str, str] = msgspec.field(default_factory=dict)
    trials_spawned: int = msgspec.field(default=0, name="hired")
    # For each trial's number, this counts how often the trial was sent back because of a conflict.
    redos: dict[str, int] = msgspec.field(default_factory=dict)
    stopped: str = ""  # Once no more trials may start, this says why.
    holdout: Sequence[float] = ()  # The holdout's scores at the baseline and at the best, with their own sign.
    # The doubt is None until the final measurement. After that it is the reason to ask the user, or else empty.
    doubt: str | None = None
    asked: bool = False  # The user has been asked about the doubt.
    final: Estimate | None = None
    fresh_samples: Estimate = NO_SAMPLES  # The final measurement's samples so far, from which a restart goes on.
    final_rounds: int = 1  # Each answer that asks for more seeds adds a round.
    last_fresh_seed: int = 2_000_000  # Only the final measurements use seeds above this one, and each only once.
    measurements: int = 0  # This counts the runs of the metric.
    warnings: list[str] = []
    # The next three describe the baseline's output. See `measuring/score.py` for a line's form.
    score_form: str = ""
    prints_several_scores: bool = False
    tracked_noise: Mapping[str, float] = {}
    # The rest is for an experiment that has been taken up again after its end. See `ending/nights.py`.
    nights: list[Night] = []
    reopened_from: str = ""  # This is the ref of the claim that ended, until there is a commit to go on from.
    began: float = 0.0  # `until` counts from this time. It is 0 on the first night, which counts from the filing.
    first_row: int = 0  # This is the index of the night's first row.
    base: str = ""  # See `landing_base`.
    base_has_moved: bool = False  # The base has other files than `origin`, so their scores may differ.
    landed_rows: int = 0  # The gains in this many rows are in the base already.
    landings_in_base: dict[str, int] = {}  # For each landed commit in the base, this is `landed_rows` before it.
    removals: list[int] = []  # These trials were dropped, and their gains are still in the base.
    earlier_landings: int = 0  # This many of the task's landings came before the base was chosen.
    branch_head: str = ""  # With `land: branch`, this is the branch's commit whose gains the best commit builds on.

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> ExperimentState:
        return msgspec.convert(saved, cls)

    @property
    def direction(self) -> str:
        return "higher" if self.rules.goal > 0 else "lower"

    @property
    def kept(self) -> list[TrialRow]:
        """The baseline, each gain and each new start, in the order in which they became the best."""
        return [row for row in self.rows if row.status in _KEPT]

    @property
    def trials(self) -> list[TrialRow]:
        return [row for row in self.rows if row.trial]

    @property
    def gains(self) -> list[TrialRow]:
        return [row for row in self.rows if row.status is TrialStatus.KEEP]

    @property
    def new_gains(self) -> list[TrialRow]:
        """The gains that an earlier night has not landed."""
        return [row for row in self.rows[self.landed_rows :] if row.status is TrialStatus.KEEP]

    @property
    def only_drops(self) -> bool:
        """Whether all that is to land is the removal of gains that landed earlier."""
        return bool(self.removals) and not self.new_gains

    @property
    def trials_since_last_gain(self) -> int:
        count = 0
        for row in reversed(self.trials):
            if row.was_best:
                break
            count += 1
        return count

    @property
    def origin(self) -> TrialRow:
        """The row that was the best before the new gains."""
        for row in reversed(self.rows[: self.landed_rows]):
            if row.was_best:
                return row
        return self.baseline

    @property
    def baseline(self) -> TrialRow:
        return self.rows[0]

    @property
    def best(self) -> TrialRow:
        return self.kept[-1]

    @property
    def landing_base(self) -> str:
        """The commit on which the gains are to land, and with which the final measurement compares the best."""
        return self.base or self.baseline.commit

    @property
    def noise(self) -> float:
        """The standard deviation of one measurement. It is 0 for a deterministic metric."""
        return pooled_deviation([row.samples for row in self.kept if len(row.samples) > 1])

    def fixed(self) -> ExperimentState:
        """A copy from which to format many scores. It must not be changed."""
        return _FixedState(**msgspec.structs.asdict(self))

    def find_row(self, trial: int) -> TrialRow | None:
        for row in self.rows:
            if row.trial == trial:
                return row
        return None

    def as_when_best(self, commit: str) -> ExperimentState:
        """A copy that has the rows up to the last moment at which `commit` was the best, or else all of them."""
        rows = list(self.rows)
        for row, successor in pairwise(self.kept):
            if row.commit == commit:
                rows = rows[: rows.index(successor)]
        return msgspec.structs.replace(self, rows=rows)

    def add_sample_of_best(self, sample: float) -> None:
        best = self.best
        self.rows[self.rows.index(best)] = msgspec.structs.replace(best, samples=[*best.samples, sample])

    def reopen(self, ref: str) -> None:
        """Note that the user has moved the experiment back, after the claim with this ref had ended it."""
        self.reopened_from = self.reopened_from or ref
        self.asked = False

    def forget_final_measurement(self) -> None:
        self.final = None
        self.fresh_samples = NO_SAMPLES
        self.final_rounds = 1
        self.holdout = ()
        self.doubt = None
        self.asked = False

    def final_scores(self) -> tuple[float, float]:
        """The final measurement's means at the base and at the best, with the sign that the metric printed."""
        assert self.final
        goal = self.rules.goal
        return goal * fmean(self.final.before) + 0.0, goal * fmean(self.final.after) + 0.0

    def mean_score(self, row: TrialRow) -> float | None:
        """A trial's mean score, with the sign that the metric printed."""
        if not row.samples:
            return None
        return self.rules.goal * fmean(row.samples) + 0.0  # Adding zero turns -0.0 into 0.0.


class _FixedState(ExperimentState, dict=True):
    """A state that does not change. Each score is formatted by the noise, which takes a pass over all rows to find."""

    @cached_property
    def noise(self) -> float:
        return super().noise
