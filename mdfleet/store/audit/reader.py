"""Reads the audit trail as typed events, for reports, the live board and a task's history."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from mdfleet.config.layout import Layout
from mdfleet.model.events import PERSON, Event
from mdfleet.model.verbs import Verb
from mdfleet.store.audit import legacy_events, messages
from mdfleet.store.audit.repository import queue_git
from mdfleet.store.board import Board
from mdfleet.store.journal import JournalEntry
from mdfleet.store.task_file import modified_at
from mdfleet.system import files


@dataclass(frozen=True)
class AuditEntry:
    """An event and its time. Once it is committed, the time is in whole seconds."""

    event: Event
    time: float
    commit: str = ""  # the audit commit's short id; empty while the event is only in the journal

    @property
    def text(self) -> str:
        return self.event.description


def task_history(layout: Layout, task_id: str) -> list[AuditEntry]:
    """The committed events of one task, oldest first."""
    return entries_about(layout, [task_id], since=0)


def entries_about(layout: Layout, task_ids: Collection[str], since: float) -> list[AuditEntry]:
    """The committed events of some tasks from `since` on, oldest first."""
    patterns = [f"--grep={messages.TASK_TRAILER}: {task_id}" for task_id in task_ids]
    entries = _read_since(layout, since, "--fixed-strings", *patterns)
    return [entry for entry in entries if entry.event.task in task_ids]


def entries_since(board: Board, since: float) -> list[AuditEntry]:
    """Every event from `since` on, oldest first, whether or not it has been committed."""
    # The journal is read first, so that an event that is committed meanwhile is found twice rather than never.
    pending = pending_entries(board)
    entries = _read_since(board.layout, since)
    last_committed = {str(entry.event): entry.time for entry in entries}
    for intent, happened in pending.values():
        event = intent.event
        is_committed = last_committed.get(str(event), 0) >= int(happened)
        if happened >= since and not is_committed:
            entries.append(AuditEntry(event, happened))
    return entries


def pending_entries(board: Board) -> dict[str, JournalEntry]:
    """The transitions that wait for an audit commit, oldest first, by the name of their file in the journal."""
    entries = {}
    for name, (intent, happened) in board.journal.pending().items():
        event = legacy_events.add_fields(intent.event)
        if event.verb == Verb.ANSWERED and event.by == PERSON and intent.found_time:
            happened = min(happened, intent.found_time)  # It was typed into the file, maybe while no supervisor ran.
        entries[name] = JournalEntry(replace(intent, event=event), happened)
    return entries


class AuditFollower:
    """Follows the audit trail as `tail -f` follows a file, beginning with the last `backlog` commits."""

    def __init__(self, layout: Layout, backlog: int) -> None:
        self._layout = layout
        self._backlog = backlog
        self._head: str | None = None
        self._refs: list[files.Signature | None] | None = None

    def poll(self) -> list[AuditEntry]:
        """The events that were committed since the last call. Git is started only if a ref may have moved."""
        git_dir = self._layout.root / ".git"
        refs = [files.signature(git_dir / "refs/heads"), files.signature(git_dir / "reftable")]
        if refs == self._refs or not self._layout.present:
            return []
        # File times are coarse, so a folder that changed a moment ago may change again and keep its signature.
        just_changed = any(abs(time.time() - modified_at(signature)) < 1 for signature in refs if signature)
        entries = self._read_new_commits()
        self._refs = None if just_changed else refs
        return entries

    def _read_new_commits(self) -> list[AuditEntry]:
        git = queue_git(self._layout)
        head = git.maybe("rev-parse", "--verify", "--quiet", "HEAD")
        if not head or head == self._head:
            entries = []
        elif self._head and git.maybe("cat-file", "-t", self._head):
            entries = _read_log(self._layout, f"{self._head}..{head}")
        else:  # This is the first call, or the queue was created anew.
            entries = _read_log(self._layout, head, f"--max-count={self._backlog}")
        self._head = head
        return entries


def _read_since(layout: Layout, since: float, *options: str) -> list[AuditEntry]:
    """Git goes by the committer's date, which may be later than the event."""
    entries = _read_log(layout, f"--max-age={int(since)}", *options)
    return [entry for entry in entries if entry.time >= int(since)]


def _read_log(layout: Layout, *options: str) -> list[AuditEntry]:
    entries = []
    for record in queue_git(layout).fields("log", "-z", "--reverse", "--format=%h %at %B", *options, "--"):
        commit, seconds, message = record.split(" ", 2)
        for event in messages.parse(message) or legacy_events.parse(message):
            entries.append(AuditEntry(legacy_events.add_fields(event), int(seconds), commit))
    return entries
