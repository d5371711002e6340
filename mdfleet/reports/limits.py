"""Time lost to limits: the waits after the runs that a provider cut short."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mdfleet.budgets.accounts import FIRST_COOLDOWN
from mdfleet.config.settings import Account
from mdfleet.model.states import Move, Phase, State
from mdfleet.reports.trail import Happening
from mdfleet.store import spend
from mdfleet.store.view import Json, View

METHOD = (
    "Each wait runs from the end of a run that a limit cut short until that task's next run, or until now. "
    "It includes any time in which no slot was free or no supervisor ran. Tasks that had not started are not counted."
)
# After these a task no longer waits for its account.
_ENDS = tuple(move.verb for move in (Move.BLOCK, Move.PAUSE, Move.CLAIM, Move.CANCEL, Move.DISMISS, Move.FINISH))


@dataclass(frozen=True)
class Gap:
    account: str
    cause: str
    start: float
    end: float


def lost(view: View, trail: Sequence[Happening], since: float) -> Json:
    gaps = list(_gaps(view, trail, since))
    causes: dict[tuple[str, str], list[Gap]] = {}
    for gap in gaps:
        causes.setdefault((gap.account, gap.cause), []).append(gap)
    rows = [{"account": account, "cause": cause, **_sum(own)} for (account, cause), own in causes.items()]
    return {**_sum(gaps), "by": sorted(rows, key=lambda row: -row["seconds"]), "method": METHOD}


def _gaps(view: View, trail: Sequence[Happening], since: float) -> Iterator[Gap]:
    waiting = {
        task_file.id
        for task_file in view.unfinished()
        if task_file.state is State.TODO or task_file.record.phase is Phase.QUEUED
    }
    ends: dict[str, list[float]] = {task: [view.snapshot.now] for task in waiting}
    for event in trail:
        if event.task:
            ends.setdefault(event.task, []).extend([event.time] if event.text.startswith(_ENDS) else [])
    seen = set()  # a workflow's record takes over the runs of its members
    for task in sorted(ends, key=lambda task: view.board.record(task).step is None):
        runs = spend.own_runs(view.board, task)
        for run in runs:
            if run.fault in FIRST_COOLDOWN and run.started not in seen:
                seen.add(run.started)
                later = [other.started for other in runs if other.started >= run.ended and other is not run]
                end = min([*later, *(time for time in ends[task] if time >= int(run.ended))], default=run.ended)
                if (end := max(end, run.ended)) >= since:
                    account = run.agent if run.account in (None, Account.name) else f"{run.agent}/{run.account}"
                    yield Gap(account, str(run.fault), max(run.ended, since), end)


def _sum(gaps: Sequence[Gap]) -> Json:
    """`seconds` is by the clock, while any task waited; `task_seconds` counts each task's wait."""
    return {
        "waits": len(gaps),
        "seconds": round(_covered(gaps), 1),
        "task_seconds": round(sum(gap.end - gap.start for gap in gaps), 1),
    }


def _covered(gaps: Iterable[Gap]) -> float:
    total = reached = 0.0
    for gap in sorted(gaps, key=lambda gap: gap.start):
        total += max(gap.end - max(gap.start, reached), 0)
        reached = max(reached, gap.end)
    return total
