"""The operation that reads a task's lines in the audit trail."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.api.errors import NoSuchTask
from mdfleet.api.session import Session
from mdfleet.model import names
from mdfleet.store.audit import reader


@dataclass(frozen=True)
class HistoryEntry:
    """One thing that happened to a task. `commit` is in the queue's own repository."""

    commit: str
    time: int
    text: str


def of_task(session: Session, task_id: str) -> list[HistoryEntry]:
    session.catch_up_history()
    try:
        lines = reader.task_history(session.layout, session.find(task_id).id)
    except NoSuchTask:  # A cancelled task has no file, but it still has a history.
        if not names.task_id(f"{task_id}.md"):
            raise
        lines = reader.task_history(session.layout, task_id)
        if not lines:
            raise
    return [HistoryEntry(line.commit, int(line.time), line.text) for line in lines]
