"""Counts the attempts that failed before each landing.

The audit trail is the source, because a record's count starts again whenever a person answers the task.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from mdfleet.model.verbs import Verb
from mdfleet.reports.read_first.commit_diff import SHORT_ID
from mdfleet.store.audit.reader import AuditEntry, entries_about
from mdfleet.store.board import Board


def failed_attempts(board: Board, trail: Sequence[AuditEntry], since: float) -> dict[str, int]:
    """Map the short id of each commit that landed in the trail, which begins at `since`, to its failed attempts."""
    failures: Counter[str] = Counter()
    by_commit = {}
    for entry in [*_before_the_period(board, trail, since), *trail]:
        event = entry.event
        if event.attempt:
            failures[event.task] += 1
        elif event.verb in (Verb.FINISHED, Verb.CANCELLED):
            count = failures.pop(event.task, 0)
            if event.commit:
                by_commit[event.commit[:SHORT_ID]] = count
    return by_commit


def _before_the_period(board: Board, trail: Sequence[AuditEntry], since: float) -> list[AuditEntry]:
    """The earlier events of the tasks that landed in the period, but had begun to run before it."""
    first_runs = {}
    for task_id in {entry.event.task for entry in trail if entry.event.commit}:
        runs = board.record(task_id).runs
        if runs and runs[0].started < since:
            first_runs[task_id] = runs[0].started
    if not first_runs:
        return []
    entries = entries_about(board.layout, first_runs.keys(), min(first_runs.values()))
    return [entry for entry in entries if entry.time < int(since)]
