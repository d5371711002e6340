"""The write-ahead journal, which makes a transition atomic and carries its reason to the audit trail.

A transition is one file in `.git/mdfleet/`, and the file's place tells how far the transition has come:

    intent.json        The commit point. Whoever next takes the board's lock completes the transition.
    postponed/ID.json  The record is written, but the task's file could not be moved, since an editor was saving it.
                       Whoever takes the lock tries again, until SAVE_GRACE has passed.
    journal/TIME.json  The transition is complete, and waits for the audit commit.
"""

from __future__ import annotations

import contextlib
import errno
import json
import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.model.events import Event
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.store.task_file import READ_LIMIT, modified_at
from mdfleet.system import files

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intent:
    """All that is needed to complete a transition. The field names are a stored format."""

    event: Event
    record: str | None = None  # the new text of record.json
    content: str = ""  # bytes, as Latin-1: what is appended to the source, or all of a new file
    offset: int = 0  # the source's size before the content is appended
    spent: Mapping[str, Sequence[int]] = field(default_factory=dict)  # attachments to delete, with their signatures
    also_write: Mapping[str, str] = field(default_factory=dict)  # the new text of other files, by path in the queue

    # The audit commit needs these, and it may be made much later, by another process.
    found: str | None = None  # bytes, as Latin-1: the source as the transition found it
    found_time: float = 0  # when the source was last saved or moved
    author: str = ""  # the git identity of the person who acted


class JournalEntry(NamedTuple):
    """A transition that is complete, and when it was made."""

    intent: Intent
    time: float


class Journal:
    """Callers hold the board's lock, except to read `interrupted` and `postponed_ids`."""

    def __init__(self, layout: Layout) -> None:
        self.performed = 0  # how many transitions this process has made
        self.postponements = 0  # how many times this process has had to postpone moving a file
        self.authors: dict[str, str] = {}  # the git identities of the people who act in this process, by name
        self._layout = layout
        self._intent = layout.private / "intent.json"
        self._postponed = layout.private / "postponed"
        # The number of the last entry that this process added, and the signature of journal/ just after that.
        self._last_number = 0
        self._last_signature: files.Signature | None = None

    def perform(self, intent: Intent) -> None:
        self._require_possible(intent)
        intent = self._for_audit(intent)
        self._layout.make(self._layout.journal)
        files.atomic_write(self._intent, json.dumps(intent, default=vars))
        self._complete(intent)
        self.performed += 1

    def recover(self) -> None:
        """Complete the transitions that a crash or an editor has left half made."""
        for task_id in self.postponed_ids():
            self._retry(self._postponed / f"{task_id}.json")
        intent = files.read_typed_json(self._intent, Intent)
        if intent:
            logger.debug("completing an interrupted transition: %s", intent.event)
            self._complete(intent)

    @property
    def interrupted(self) -> bool:
        """Whether a transition is half made."""
        return self._intent.exists() or bool(self.postponed_ids())

    def postponed_ids(self) -> set[str]:
        """The tasks whose file has yet to follow its record into another folder."""
        return {name.removesuffix(".json") for name in files.list_folder(self._postponed) if name.endswith(".json")}

    def pending(self) -> dict[str, JournalEntry]:
        """The transitions that are not yet in the audit trail, oldest first, by file name."""
        entries = {}
        for name in sorted(files.list_folder(self._layout.journal)):
            if not name[0].isdigit():
                continue
            intent = files.read_typed_json(self._layout.journal / name, Intent)
            if intent:
                entries[name] = JournalEntry(intent, int(name.partition(".")[0]) / 1e9)
        return entries

    def _for_audit(self, intent: Intent) -> Intent:
        intent = replace(intent, author=self.authors.get(intent.event.by, ""))
        if not intent.event.source:
            return intent
        source = self._layout.root / intent.event.source
        try:
            found = files.read_up_to(source, READ_LIMIT).data
            return replace(intent, found=found.decode("latin-1"), found_time=source.stat().st_ctime)
        except OSError:  # The file cannot be read, or an editor is saving it.
            return intent

    def _require_possible(self, intent: Intent) -> None:
        """An intent that cannot be completed would stop every other task, so it must fail before the commit point."""
        if intent.record is not None:
            notes = self._layout.make(self._layout.record(intent.event.task).parent)
            if not os.access(notes, os.W_OK | os.X_OK):
                raise MdfleetError(f"{notes} is read-only", "Make it writable.")
        source = self._layout.root / intent.event.source
        if intent.event.source and _is_immutable(source):
            raise MdfleetError(f"{source} is locked", "Unlock it with `chflags nouchg` on macOS, or `chattr -i`.")

    def _complete(self, intent: Intent) -> None:
        """Carry out the transition in `intent.json`. Each step is safe to repeat."""
        event = intent.event
        root = self._layout.root
        content = intent.content.encode("latin-1")
        if event.source and content:
            _append_once(root / event.source, content, intent.offset)
        if intent.record is not None:
            self._write(self._layout.record(event.task), intent.record)
        for place, text in intent.also_write.items():
            self._write(root / place, text)

        if event.source and event.source == event.target and (root / event.source).exists():
            if content:  # An editor may have put the file back since the first try.
                _append_once(root / event.source, content, intent.offset)
        elif event.source and event.target:
            if not self._move_file(intent):
                self._postpone(event.task)
                return
        elif event.source:
            _delete_if_unchanged(root / event.source, event.before)
        elif event.target and not (root / event.target).exists():
            self._write(root / event.target, content)
        self._finish(intent, self._intent)

    def _write(self, path: Path, data: bytes | str) -> None:
        self._layout.make(path.parent)
        files.atomic_write(path, data)

    def _move_file(self, intent: Intent, force: bool = False) -> bool:
        """Returns False if the file is missing or, unless `force` is given, a writer may yet overwrite the content."""
        source = self._layout.root / intent.event.source
        target = self._layout.root / intent.event.target
        # The two paths are the same for a postponed amendment, whose content has yet to be appended.
        if target != source and target.exists():
            return True
        self._layout.make(target.parent)
        try:
            if intent.content and not force and _is_being_written(source):
                return False
            files.rename(source, target)
        except FileNotFoundError:
            return False
        if intent.content:
            # A save since the content was first appended would have removed it.
            _append_once(target, intent.content.encode("latin-1"), intent.offset)
        return True

    def _postpone(self, task_id: str) -> None:
        logger.debug("%s: its file is missing or being saved, so moving it is postponed", task_id)
        self._intent.touch()  # SAVE_GRACE counts from the modification time
        files.rename(self._intent, self._layout.make(self._postponed) / f"{task_id}.json")
        self.postponements += 1

    def _retry(self, path: Path) -> None:
        """Try a postponed move again. A file that stays away for SAVE_GRACE was deleted or moved by the user."""
        intent = files.read_typed_json(path, Intent)
        signature = files.signature(path)
        if intent is None or signature is None:
            path.unlink(missing_ok=True)
            return
        overdue = abs(time.time() - modified_at(signature)) > SAVE_GRACE  # the clock may have been set back
        if self._move_file(intent, force=overdue) or overdue:
            self._finish(intent, path)

    def _finish(self, intent: Intent, path: Path) -> None:
        """Delete the old copies of the attachments, and move the intent from `path` into `journal/`."""
        root = self._layout.root
        for place, signature in intent.spent.items():
            if files.signature(root / place) == tuple(signature):
                _delete_attachment(root, place)

        folder = self._layout.make(self._layout.journal)
        number = self._next_number(folder)
        path.rename(folder / _entry_name(number))
        self._last_number = number
        self._last_signature = files.signature(folder)

    def _next_number(self, folder: Path) -> int:
        """The time in nanoseconds, or more if the clock was set back, so that a new entry always sorts last."""
        highest = self._last_number
        if files.signature(folder) != self._last_signature:
            stems = [name.removesuffix(".json") for name in files.list_folder(folder)]
            highest = max((int(stem) for stem in stems if stem.isdigit()), default=0)
        number = max(time.time_ns(), highest + 1)
        while (folder / _entry_name(number)).exists():  # the folder's signature can miss a very recent entry
            number += 1
        return number


def _entry_name(number: int) -> str:
    return f"{number:020}.json"


def _is_immutable(path: Path) -> bool:
    """Such a file cannot be moved. Opening it to write gives EPERM, where one that is only read-only gives EACCES."""
    if os.access(path, os.W_OK):
        return False
    try:
        os.close(os.open(path, os.O_WRONLY))
    except OSError as error:
        return error.errno == errno.EPERM
    return False


def _is_being_written(path: Path) -> bool:
    try:
        _, writing = files.read_up_to(path, 0)
    except PermissionError:
        return False
    return bool(writing)


def _delete_if_unchanged(path: Path, digest: str) -> None:
    """A file that was saved again after the decision to delete it holds new work, and is kept."""
    with contextlib.suppress(FileNotFoundError):
        if not digest or files.digest(files.read_up_to(path, READ_LIMIT)[0]) == digest:
            path.unlink()


def _delete_attachment(root: Path, place: str) -> None:
    """Delete the file, and the subfolders that this leaves empty."""
    with contextlib.suppress(OSError):
        (root / place).unlink()
        for folder in Path(place).parents[:-2]:
            (root / folder).rmdir()


def _append_once(path: Path, content: bytes, offset: int) -> None:
    """Append `content`, unless the file has it already at or after `offset`."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        with path.open("rb") as file:
            file.seek(offset)
            if content in file.read():
                return
        try:
            files.append(path, content)
        except PermissionError:  # the file is read-only, but its folder may be writable
            files.atomic_write(path, path.read_bytes() + content, mode=path.stat().st_mode & 0o777)
