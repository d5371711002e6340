"""What has been spent. It is added up from the tasks' records, and there is no separate ledger."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from mdfleet.config.layout import Layout
from mdfleet.model.states import Phase
from mdfleet.model.usage import RunRecord, Usage, totals
from mdfleet.store.board import Board
from mdfleet.store.task_file import modified_at
from mdfleet.store.task_log import LiveRun
from mdfleet.system import files


def runs_since(board: Board, since: float) -> Iterator[tuple[str, RunRecord]]:
    """Each run that ended at or after `since`, or is under way, with its task's id. Cancelled tasks' runs count."""
    for task_id in _ids_active_since(board.layout, since):
        owner = task_id
        counted_already = set()
        step = board.record(task_id).step
        if step:
            # A step's runs count as its parent's, and are copied to the parent's record once they are judged.
            owner = step.parent
            counted_already = {run.started for run in board.record(step.parent).runs}
        for run in own_runs(board, task_id):
            if run.ended >= since and run.started not in counted_already:
                yield owner, run


def _ids_active_since(layout: Layout, since: float) -> Iterator[str]:
    """The tasks that are running, or whose record was written at or after `since`. This reads no record."""
    live = set(files.list_folder(layout.live))
    task_ids = files.list_folder(layout.notes)
    signatures = files.signatures(layout.notes, [f"{task_id}/record.json" for task_id in task_ids])
    for task_id, signature in zip(task_ids, signatures, strict=True):
        if signature and (modified_at(signature) >= since or f"{task_id}.json" in live):
            yield task_id


def own_runs(board: Board, task_id: str) -> list[RunRecord]:
    """The runs in the task's record, and the one that is under way."""
    record = board.record(task_id)
    runs = {run.started: run for run in record.runs}
    if record.phase is Phase.RUNNING:
        live = LiveRun.load(board.layout, task_id)
        if live:
            runs.setdefault(live.run.started, live.run)
    return list(runs.values())


def workflow_usage(board: Board, task_id: str) -> Usage:
    """What a workflow has used, including the runs of its steps and of all the tasks that descend from it."""
    runs = {}
    family = [task_id]
    for relative in family:  # the list grows as descendants are found
        for run in own_runs(board, relative):
            runs[run.started] = run
        record = board.record(relative)
        members = record.workflow.steps
        if relative != task_id or record.phase is not Phase.REVIEW:  # A plain task pays for its reviews alone.
            members += record.relations.children
        family += [member for member in members if member not in family]
    return totals(tuple(runs.values()))


def day_bounds(moment: float) -> tuple[float, float]:
    """The local midnights before and after `moment`."""
    midnight = datetime.combine(datetime.fromtimestamp(moment).date(), time())
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()
