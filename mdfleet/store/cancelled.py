"""Finds cancelled tasks. Their files are gone, so their last text comes from the queue's git history."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.config.layout import Layout
from mdfleet.model.events import PERSON
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store import task_ids
from mdfleet.store.audit import reader
from mdfleet.store.audit.repository import queue_git, read_blob, task_at
from mdfleet.store.board import Board

_FOLDERS = (State.TODO, State.DOING, State.BLOCKED)  # Deleting a file in done/ only tidies up.
_VERBS = (Verb.CANCELLED, Verb.DELETED)
# A blob never changes, and the dashboard asks for the same ones every few seconds.
_read_blob = lru_cache(2048)(read_blob)


@dataclass(frozen=True)
class Deletion:
    """The end of an unfinished task's file. `blob` is its last text in the queue's repository."""

    task: str
    blob: str
    time: float
    by: str


def find_all(board: Board, only: str | None = None) -> list[Deletion]:
    """The tasks that were cancelled or deleted and have not come back, latest first."""
    present = set(task_ids.list_ids(board))
    latest: dict[str, Deletion] = {}
    # The uncommitted ones are read first, so that one that is committed meanwhile is found twice rather than never.
    for deletion in [*_uncommitted(board, present), *_committed(board.layout, present, only)]:
        if only in (None, deletion.task) and board.is_missing(deletion.task):
            latest.setdefault(deletion.task, deletion)
    return list(latest.values())


def last_data(layout: Layout, deletion: Deletion) -> bytes:
    return _read_blob(layout.root, deletion.blob)


def _uncommitted(board: Board, present: Collection[str]) -> Iterator[Deletion]:
    """Files that the last audit commit still has. A large queue commits some time after a change."""
    last_events = {intent.event.task: intent.event for intent, _ in board.journal.pending().values()}
    listing = queue_git(board.layout).maybe("ls-tree", "-r", "-z", "HEAD", "--", *_FOLDERS) or ""
    for line in listing.split("\0"):
        entry, _, path = line.partition("\t")
        task_id = task_at(path)
        if not task_id or task_id in present:
            continue
        event = last_events.get(task_id)
        if event and event.verb is Verb.CANCELLED:
            yield Deletion(task_id, entry.split()[2], time.time(), event.by)
        elif not event or event.verb is not Verb.DISMISSED:  # A workflow dismisses each step that has finished.
            yield Deletion(task_id, entry.split()[2], time.time(), PERSON)


def _committed(layout: Layout, present: Collection[str], only: str | None) -> Iterator[Deletion]:
    """Git compares trees only for the commits whose message has one of the verbs, which keeps this quick."""
    filters = [*(f"--grep={verb}" for verb in _VERBS), "--diff-filter=D", "--no-renames"]
    log = queue_git(layout).maybe("log", "-z", "--raw", "--no-abbrev", "--format=%at", *filters) or ""
    blobs: dict[str, str] = {}
    oldest = seconds = 0
    fields = iter(log.split("\0"))
    for field in fields:
        if field.isdecimal():
            seconds = int(field)
        elif field.strip():
            path = next(fields)
            task_id = task_at(path)
            if task_id and task_id not in present and only in (None, task_id) and not path.startswith("done/"):
                blobs.setdefault(task_id, field.split()[2])
                oldest = min(oldest or seconds, seconds)
    if not blobs:
        return
    for entry in reversed(reader.entries_about(layout, blobs.keys(), oldest)):
        if entry.event.verb in _VERBS:
            yield Deletion(entry.event.task, blobs[entry.event.task], entry.time, entry.event.by)
