"""The state of the fleet at one moment, as the live board shows it."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.budgets.accounts import Accounts
from mdfleet.config.layout import Layout
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import Usage, totals
from mdfleet.model.values import Budget
from mdfleet.reports import merge_queues, needs, notice_needs
from mdfleet.reports.need import Kind
from mdfleet.store.board import Board
from mdfleet.store.view import Json, View, runs_today

QUIET_SECONDS = 300  # An agent that has been idle for this long is marked as quiet.
_MAX_WAITING = 20  # A screen has room for fewer waiting tasks than this.


@dataclass(frozen=True)
class LiveStatus:
    """What the live board draws. Each task in these lists is a dict from `View.describe`."""

    name: str
    now: float
    supervised: bool
    counts: dict[str, int]
    questions: list[Json]
    notices: list[str]
    working: list[Json]  # agents' runs, workflows and claims by hand
    landing: list[Json]  # in the order of the merge queue
    waiting: list[Json]  # only the first few
    cooldowns: list[str]  # a sentence for each account that is cooling down
    today: Usage
    unpriced: bool  # whether today's cost leaves out runs of unknown cost
    budget: Budget | None


def read_live_status(board: Board) -> LiveStatus:
    view = View(board)
    now = view.snapshot.now
    unfinished = view.unfinished()
    todo = [task_file for task_file in unfinished if task_file.state is State.TODO]
    doing = [task_file for task_file in unfinished if task_file.state is State.DOING]
    blocked = [task_file for task_file in unfinished if task_file.state is State.BLOCKED]

    waiting = [task_file for task_file in doing if task_file.record.phase is Phase.QUEUED] + todo
    landing = merge_queues.in_order(view)
    waiting += [task_file for task_file in doing if task_file.record.phase is Phase.PULL_REQUEST]
    idle_phases = (Phase.LANDING, Phase.QUEUED, Phase.PULL_REQUEST)
    working = [task_file for task_file in doing if task_file.record.phase not in idle_phases]
    working.sort(key=lambda task_file: task_file.id)

    today = runs_today(board)
    return LiveStatus(
        name=_queue_name(board.layout),
        now=now,
        supervised=view.supervisor is not None,
        counts={
            "working": len(working),
            "landing": len(landing),
            "waiting": len(waiting),
            "blocked": len(blocked),
            "done": len(view.snapshot.scan.done),
        },
        questions=needs.unanswered(view),
        notices=[need.text for need in needs.collect(view) if need.kind is not Kind.BLOCKED]
        + notice_needs.warnings(view),
        working=[view.describe(task_file) for task_file in working],
        landing=[view.describe(task_file) for task_file in landing],
        waiting=[view.describe(task_file) for task_file in waiting[:_MAX_WAITING]],
        cooldowns=_cooldowns(board.layout, now),
        today=totals(today),
        unpriced=any(run.is_unpriced for run in today),
        budget=view.snapshot.config.settings.daily_budget,
    )


def _queue_name(layout: Layout) -> str:
    """A project's queue is named for the project."""
    if layout.root.name == "queue":
        return layout.root.parent.name
    return layout.root.name


def _cooldowns(layout: Layout, now: float) -> list[str]:
    """The cooldowns that will end by themselves. The others are among the notices."""
    sentences = []
    for account, cooldown in Accounts(layout).cooldowns.items():
        if cooldown.until > now and not cooldown.needs_a_person:
            sentences.append(cooldown.describe(account))
    return sentences
