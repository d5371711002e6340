"""What has been spent. The tasks' records are the only books."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from mdfleet.model.states import Phase
from mdfleet.model.usage import RunRecord, Usage, totals
from mdfleet.store.board import Board
from mdfleet.store.task_log import LiveRun
from mdfleet.system import files


def runs_since(board: Board, since: float) -> Iterator[tuple[str, RunRecord]]:
    """Each run that ended at or after `since`, or is under way, with its task's id. Cancelled tasks' runs count."""
    layout = board.layout
    live = {name.removesuffix(".json") for name in files.names_in(layout.live) if name.endswith(".json")}
    ids = files.names_in(layout.notes)
    signatures = files.signatures(layout.notes, [f"{task_id}/record.json" for task_id in ids])
    for task_id, written in zip(ids, signatures, strict=True):
        if written and (written[2] / 1e9 >= since or task_id in live):
            member = board.record(task_id).step
            booked = {run.started for run in board.record(member.parent).runs} if member else set()
            runs = (run for run in own_runs(board, task_id) if run.ended >= since and run.started not in booked)
            yield from ((member.parent if member else task_id, run) for run in runs)


def own_runs(board: Board, task_id: str) -> list[RunRecord]:
    record = board.record(task_id)
    runs = {run.started: run for run in record.runs}
    if record.phase is Phase.RUNNING and (current := LiveRun.load(board.layout, task_id)):
        runs.setdefault(current.run.started, current.run)
    return list(runs.values())


def sponsored(board: Board, task_id: str) -> Usage:
    """What a workflow has used: its members' runs, and those of a spec's tasks."""
    tasks = [task_id]
    for task in tasks:
        record = board.record(task)
        tasks += [other for other in (*record.workflow.steps, *record.relations.children) if other not in tasks]
    return totals(tuple({run.started: run for task in tasks for run in own_runs(board, task)}.values()))


def day_of(moment: float) -> tuple[float, float]:
    """The local midnights before and after."""
    midnight = datetime.combine(datetime.fromtimestamp(moment).date(), time())
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()
