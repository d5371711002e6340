"""The fleet at one moment, for the live board."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.budgets.accounts import Accounts
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import Usage, totals
from mdfleet.model.values import Budget
from mdfleet.reports import needs
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.view import Json, View

_NEXT = 20  # more waiting tasks than a screen has room for


@dataclass(frozen=True)
class LiveStatus:
    name: str
    now: float
    supervised: bool
    counts: dict[str, int]
    questions: list[Json]
    notices: list[str]
    working: list[Json]  # agents, workflows and claims by hand
    landing: list[Json]  # in the order of the merge queue
    waiting: list[Json]  # the first few
    resting: list[str]
    today: Usage
    unpriced: bool  # whether today's cost leaves runs out
    budget: Budget | None


def take(board: Board) -> LiveStatus:
    view = View(board)
    entries, now, root = view.unfinished(), view.snapshot.now, board.layout.root
    doing = [task_file for task_file in entries if task_file.state is State.DOING]
    landing = sorted((e for e in doing if e.record.phase is Phase.LANDING), key=lambda e: e.record.work.handed_in)
    working = sorted((e for e in doing if e.record.phase not in (Phase.LANDING, Phase.QUEUED)), key=lambda e: e.id)
    waiting = [e for e in doing if e.record.phase is Phase.QUEUED] + [e for e in entries if e.state is State.TODO]
    runs = tuple(run for _, run in spend.runs_since(board, spend.day_of(now)[0]))
    rests = Accounts(board.layout).cooldowns
    counts = {"working": len(working), "landing": len(landing), "waiting": len(waiting)}
    return LiveStatus(
        name=root.parent.name if root.name == "queue" else root.name,
        now=now,
        supervised=view.supervisor is not None,
        counts=counts
        | {"blocked": sum(e.state is State.BLOCKED for e in entries), "done": len(view.snapshot.scan.done)},
        questions=needs.unanswered(view),
        notices=[notice["text"] for notice in needs.notices(view)],
        working=[view.describe(task_file) for task_file in working],
        landing=[view.describe(task_file) for task_file in landing],
        waiting=[view.describe(task_file) for task_file in waiting[:_NEXT]],
        resting=[rest.describe(key) for key, rest in rests.items() if rest.until > now and not rest.needs_a_person],
        today=totals(runs),
        unpriced=any(run.usage.cost_usd is None and run.usage.tokens != 0 for run in runs),
        budget=view.snapshot.config.settings.daily_budget,
    )
