"""The operation that tells how the queue stands now."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from mdfleet.api.cluster import ClusterInfo, describe_cluster
from mdfleet.api.session import Session
from mdfleet.budgets.accounts import Accounts, Cooldown
from mdfleet.model.states import State
from mdfleet.model.usage import totals
from mdfleet.reports import condition, merge_queues, needs, notice_needs
from mdfleet.reports.condition import Condition
from mdfleet.reports.merge_queues import MergeQueueInfo
from mdfleet.reports.need import Kind, Need
from mdfleet.store import control
from mdfleet.store.view import EMPTY_STATUS, View


@dataclass(frozen=True)
class TaskCounts:
    todo: int
    doing: int
    blocked: int
    done: int


@dataclass(frozen=True)
class AccountCooldown:
    account: str
    cause: str
    until: float


@dataclass(frozen=True)
class SpentToday:
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class OpenQuestion:
    id: str
    question: str | None
    status: str


@dataclass(frozen=True)
class IgnoredFile:
    file: str
    why: str


@dataclass(frozen=True)
class Status:
    """How the queue stands. `pid`, `host` and `started` are the supervisor's, and None unless one is `running`.

    `needs` is all that waits for the user. `notices` has its texts, but for blocked tasks, and what ends by itself.
    """

    queue: str
    running: bool
    pid: int | None
    host: str | None
    started: float | None
    paused: bool
    paused_by: str | None
    resting: list[AccountCooldown]
    today: SpentToday
    daily_budget: str | None
    max_concurrent: int
    cluster: ClusterInfo | None
    counts: TaskCounts
    questions: list[OpenQuestion]
    notices: list[str]
    ignored: list[IgnoredFile]
    needs: list[Need]
    condition: Condition
    today_cost_is_estimate: bool
    today_unpriced_runs: int
    merge_queues: list[MergeQueueInfo] = field(default_factory=list)

    @property
    def other_notices(self) -> list[str]:
        """The notices that do not repeat a need. The supervisor words a pause a little differently."""
        told = {need.text.casefold() for need in self.needs}
        return [text for text in self.notices if text.removeprefix("No new runs: ").casefold() not in told]


def build(session: Session, ask_cluster: bool) -> Status:
    view = session.view()
    supervisor = view.supervisor
    settings = view.snapshot.config.settings
    paused_by = control.read(session.layout).paused_by
    cooldowns = _current_cooldowns(view)
    runs_today = session.runs_today()
    today = totals(runs_today)
    all_needs = needs.collect(view)
    return Status(
        queue=str(session.layout.root),
        running=supervisor is not None,
        pid=supervisor.pid if supervisor else None,
        host=supervisor.host if supervisor else None,
        started=supervisor.started if supervisor else None,
        paused=paused_by is not None,
        paused_by=paused_by,
        resting=[AccountCooldown(account, cooldown.cause, cooldown.until) for account, cooldown in cooldowns.items()],
        today=SpentToday(today.tokens, today.cost_usd),
        daily_budget=str(settings.daily_budget) if settings.daily_budget else None,
        max_concurrent=settings.max_concurrent,
        cluster=describe_cluster(view, ask_cluster),
        counts=_counts(view),
        questions=_questions(view),
        notices=_notices(view, all_needs, cooldowns),
        ignored=_ignored_files(view),
        needs=all_needs,
        condition=condition.describe(view, all_needs, cooldowns),
        today_cost_is_estimate=today.estimated,
        today_unpriced_runs=sum(1 for run in runs_today if run.is_unpriced),
        merge_queues=merge_queues.describe(view),
    )


def _current_cooldowns(view: View) -> dict[str, Cooldown]:
    cooldowns = Accounts(view.board.layout).cooldowns
    return {account: cooldown for account, cooldown in cooldowns.items() if cooldown.until > view.snapshot.now}


def _counts(view: View) -> TaskCounts:
    states = Counter(task_file.state for task_file in view.unfinished())
    return TaskCounts(states[State.TODO], states[State.DOING], states[State.BLOCKED], len(view.snapshot.scan.done))


def _questions(view: View) -> list[OpenQuestion]:
    blocked = [view.describe(task_file) for task_file in view.unfinished() if task_file.state is State.BLOCKED]
    return [OpenQuestion(task["id"], task["question"], task["status"]) for task in blocked]


def _notices(view: View, all_needs: list[Need], cooldowns: dict[str, Cooldown]) -> list[str]:
    texts = [need.text for need in all_needs if need.kind is not Kind.BLOCKED]
    texts += [
        f"{cooldown.describe(account)}." for account, cooldown in cooldowns.items() if not cooldown.needs_a_person
    ]
    return texts + notice_needs.warnings(view, [*notice_needs.WARNINGS, "control"])


def _ignored_files(view: View) -> list[IgnoredFile]:
    scan = view.snapshot.scan
    reasons = dict(scan.ignored)
    for task_file in scan.task_files.values():
        if task_file.empty:
            reasons[task_file.place] = EMPTY_STATUS
    return [IgnoredFile(file, why) for file, why in reasons.items()]
