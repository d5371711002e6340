"""The operation that builds the morning report: what needs the user, and what landed, failed and was spent."""

from __future__ import annotations

import time
from dataclasses import dataclass

from mdfleet import words
from mdfleet.api.convert import to_result
from mdfleet.api.errors import BadUsage
from mdfleet.api.session import Session, refused_inside_a_run
from mdfleet.api.tasks import TaskInfo
from mdfleet.api.usage import Since, UsageGroup, UsageTotal, start_time
from mdfleet.reports import morning_report
from mdfleet.reports.need import Need


@dataclass(frozen=True)
class BlockedTask(TaskInfo):
    """`holds_up` counts the tasks that wait for this one. A task with a broken file is not `answerable`."""

    holds_up: int
    answerable: bool


@dataclass(frozen=True)
class ReportNotice:
    kind: str
    task: str | None
    text: str


@dataclass(frozen=True)
class TaskOutcome:
    """Something that happened to a task in the period."""

    id: str
    title: str
    time: int | float


@dataclass(frozen=True)
class LandedTask(TaskOutcome):
    """`diff` and `undo` are the commands that show and revert the commit. `denied` has the last few of the `denials`.

    `reasons` says why the commit is worth reading, and `kinds` has the kind of each reason.
    `output` is that of the old tests, if they failed. `approved` is true if a person reviewed the work and said yes.
    A commit that `is_revert` is not counted as a landing.
    `follow_up` is the first line of the follow-up that the commit is for, if it is for one.
    """

    commit: str
    branch: str
    summary: str | None
    evidence: list[str]
    undo: str | None
    undone_by: str | None
    denials: int
    denied: list[str]
    reasons: list[str]
    kinds: list[str]
    diff: str | None
    output: str | None
    approved: bool
    is_revert: bool
    follow_up: str | None


@dataclass(frozen=True)
class FinishedTask(TaskOutcome):
    """A task that was finished with no commit."""

    why: str
    summary: str | None
    denials: int
    denied: list[str]


@dataclass(frozen=True)
class DroppedTask(TaskOutcome):
    """A task that was cancelled, or whose file was deleted, before it was done."""

    why: str


@dataclass(frozen=True)
class UnfinishedTask:
    id: str
    title: str
    state: str
    status: str


@dataclass(frozen=True)
class UndoneTask(TaskOutcome):
    undone_by: str
    follow_up: str | None  # This is set if only this follow-up was undone.


@dataclass(frozen=True)
class FailedTask(TaskOutcome):
    """A task's last failure, and the `state` that it is in now."""

    why: str
    output: str | None
    failures: int
    state: str | None


@dataclass(frozen=True)
class AnsweredTask(TaskOutcome):
    question: str | None
    answer: str
    by: str


@dataclass(frozen=True)
class ScoreChange:
    """The scores of the commit that the gains land on, and of the best commit."""

    before: float
    after: float


@dataclass(frozen=True)
class FinalEstimate(ScoreChange):
    """The measurement on fresh `seeds`. A positive `gain` is an improvement, with the interval `low` to `high`."""

    gain: float
    low: float
    high: float
    seeds: int


@dataclass(frozen=True)
class ExperimentProgress:
    """`best` is the best commit's own score, which has some luck in it. `flagged` lists the gains to distrust."""

    id: str
    title: str
    state: str
    progress: str
    better: str
    baseline: float | None
    best: float | None
    trials: int
    kept: int
    trials_in_period: int
    stopped: str | None
    final: FinalEstimate | None
    holdout: ScoreChange | None
    warnings: list[str]
    flagged: list[int]


@dataclass(frozen=True)
class ReportSpend(UsageTotal):
    """The period's sums, and the sums for each account."""

    by: list[UsageGroup]


@dataclass(frozen=True)
class AccountWaits:
    account: str
    cause: str
    waits: int
    seconds: int | float
    task_seconds: int | float


@dataclass(frozen=True)
class LimitWaits:
    """Time lost to providers' limits. `seconds` is by the clock, and `task_seconds` adds up each task's wait."""

    waits: int
    seconds: int | float
    task_seconds: int | float
    by: list[AccountWaits]
    method: str


@dataclass(frozen=True)
class Report:
    """`needs`, `questions`, `notices`, `warnings` and `unfinished` tell of now. The other fields cover the period.

    `read_first` has the few of `landed` that are most worth reading. `more_to_read` counts the others with reasons.
    """

    since: int | float
    until: float
    questions: list[BlockedTask]
    notices: list[ReportNotice]
    landed: list[LandedTask]
    finished: list[FinishedTask]
    undone: list[UndoneTask]
    failed: list[FailedTask]
    answered: list[AnsweredTask]
    experiments: list[ExperimentProgress]
    spend: ReportSpend
    limits: LimitWaits
    needs: list[Need]
    warnings: list[str]
    unfinished: list[UnfinishedTask]
    cancelled: list[DroppedTask]
    read_first: list[LandedTask]
    more_to_read: int


def build(session: Session, since: Since) -> Report:
    if session.is_sandboxed:  # The report has the holdouts' results.
        raise refused_inside_a_run("mdfleet report")
    start = start_time(since)
    if start > time.time():
        raise BadUsage(f"{words.local_time(start)} is still to come", "Give a time that has passed.")
    session.require_queue()
    return to_result(morning_report.build(session.board, start), Report)
