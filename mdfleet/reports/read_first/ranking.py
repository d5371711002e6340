"""Ranks a period's landings by how much they are worth reading."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.reports.outcomes import Landing
from mdfleet.reports.read_first.commit_diff import SHORT_ID, read_diffs
from mdfleet.reports.read_first.reason import Reason
from mdfleet.reports.read_first.reasons import find_reasons
from mdfleet.reports.read_first.retries import failed_attempts
from mdfleet.store.audit.reader import AuditEntry
from mdfleet.store.board import Board
from mdfleet.store.view import Json

_MOST_TO_READ = 5


def rank(board: Board, landings: Sequence[Landing], trail: Sequence[AuditEntry], since: float) -> Json:
    """The report's keys `landed`, `read_first` and `more_to_read`."""
    diffs = read_diffs(landing.landed for landing in landings)
    failures = failed_attempts(board, trail, since)

    items = []
    ranked = []
    for landing in landings:
        landed = landing.landed
        short_id = landed.commit[:SHORT_ID]
        diff = diffs.get(short_id)
        reasons: list[Reason] = []
        if not landed.undone_by and not _is_revert(board, landing.item["id"]):
            failed = max(failures.get(short_id, 0), landing.failures)
            reasons = find_reasons(landed, diff, landing.item["denials"], failed)
        item = landing.item | {
            "reasons": [reason.text for reason in reasons],
            "kinds": [reason.kind.value for reason in reasons],
        }
        if not diff:
            item["diff"] = None
        items.append(item)
        if reasons:
            # What a person has read and approved comes after all else.
            ranked.append(((landed.approved, -sum(reason.weight for reason in reasons)), item))

    ranked.sort(key=lambda pair: pair[0])
    worth_reading = [item for _, item in ranked]
    return {
        "landed": items,
        "read_first": worth_reading[:_MOST_TO_READ],
        "more_to_read": len(worth_reading[_MOST_TO_READ:]),
    }


def _is_revert(board: Board, task_id: str) -> bool:
    task_file = board.get(task_id)
    return task_file is not None and task_file.is_plain_revert
