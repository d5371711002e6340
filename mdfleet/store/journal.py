"""The write-ahead journal that makes a transition atomic, and carries its reason to the audit trail.

A transition is first published as `intent.json`. That is its commit point: whoever next takes the board's lock
completes it. It then moves to `journal/`, where it waits for the audit commit.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.model.events import Event
from mdfleet.store.reader import READ_LIMIT
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.system import files


@dataclass(frozen=True)
class Intent:
    event: Event
    record: str | None = None
    content: str = ""  # bytes, as Latin-1: appended to the source, or all of a new file
    offset: int = 0  # the source's size before
    spent: Mapping[str, Sequence[int]] = field(default_factory=dict)  # attachments to delete, with their signatures


class Journal:
    """The caller holds the board's lock."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.performed = 0  # how many events this process has made
        self._intent = layout.private / "intent.json"
        self._last: tuple[int, object] = 0, None  # our last event's name, and the signature of the folder then

    def perform(self, intent: Intent) -> None:
        self._layout.make(self._layout.journal)
        files.atomic_write(self._intent, json.dumps(intent, default=vars))
        self._complete(intent)
        self.performed += 1

    @property
    def interrupted(self) -> bool:
        """Whether a transition is half made. This alone needs no lock."""
        return self._intent.exists()

    def recover(self) -> None:
        if data := files.read_json(self._intent):
            self._complete(Intent(**{**data, "event": Event(**data["event"])}))

    def pending(self) -> dict[str, Event]:
        """Events not yet in the audit trail, oldest first, by file name."""
        names = sorted(name for name in files.names_in(self._layout.journal) if not name.startswith("."))
        loaded = {name: files.read_json(self._layout.journal / name) for name in names}
        return {name: Event(**data["event"]) for name, data in loaded.items() if data}

    def _complete(self, intent: Intent) -> None:
        """Each step is safe to repeat."""
        event, layout = intent.event, self._layout
        source, target = (layout.root / path if path else None for path in (event.source, event.target))
        content = intent.content.encode("latin-1")
        if source and content:
            _append_once(source, content, intent.offset)
        if intent.record is not None:
            record = layout.record(event.task)
            layout.make(record.parent)
            files.atomic_write(record, intent.record)
        if target and not target.exists():
            layout.make(target.parent)
            if not source:
                files.atomic_write(target, content)
            elif _move(source, target) and content:
                _append_once(target, content, intent.offset)  # a save since the first time would have replaced it
        elif source and not target:
            _delete_unchanged(source, event.before)
        for path, signature in intent.spent.items():
            if files.signature(layout.root / path) == tuple(signature):
                _delete_attachment(layout.root, path)
        self._file_away()

    def _file_away(self) -> None:
        """Under a name that sorts last, even if the clock was set back."""
        folder = self._layout.make(self._layout.journal)
        stamp, seen = self._last
        if seen != files.signature(folder):
            stamp = max((int(name[:-5]) for name in files.names_in(folder) if name[:-5].isdigit()), default=0)
        stamp = max(time.time_ns(), stamp + 1)
        while (folder / f"{stamp:020}.json").exists():
            stamp += 1
        self._intent.rename(folder / f"{stamp:020}.json")
        self._last = stamp, files.signature(folder)


def _move(source: Path, target: Path) -> bool:
    """False if a person was quicker. An editor that is saving the file is given a moment to put it back."""
    deadline = time.monotonic() + SAVE_GRACE
    while True:
        late = time.monotonic() > deadline
        with contextlib.suppress(FileNotFoundError):
            if late or not _being_written(source):
                files.rename(source, target)
                return True
        if late:
            return False
        time.sleep(0.01)


def _being_written(path: Path) -> bool:
    try:
        return bool(files.read_whole(path, 0)[1])
    except PermissionError:
        return False


def _delete_unchanged(path: Path, digest: str) -> None:
    """Text that was saved after the decision to delete is somebody's new work."""
    with contextlib.suppress(FileNotFoundError):
        if not digest or files.digest(files.read_whole(path, READ_LIMIT)[0]) == digest:
            path.unlink()


def _delete_attachment(root: Path, path: str) -> None:
    """With the subfolders that this leaves empty."""
    with contextlib.suppress(OSError):
        (root / path).unlink()
        for folder in Path(path).parents[:-2]:
            (root / folder).rmdir()


def _append_once(path: Path, content: bytes, offset: int) -> None:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        with path.open("rb") as file:
            file.seek(offset)
            if content in file.read():
                return
        try:
            files.append(path, content)
        except PermissionError:  # a read-only file in a folder that we may write to
            files.atomic_write(path, path.read_bytes() + content, mode=path.stat().st_mode & 0o777)
