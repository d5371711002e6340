"""The board: one lock, and the one function by which a task changes state."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.model import edit
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import Record
from mdfleet.model.states import Move, State
from mdfleet.store.journal import Event, Intent, Journal
from mdfleet.store.reader import READ_LIMIT, Reader, TaskFile
from mdfleet.system import files
from mdfleet.system.locks import Lock

SUPERVISOR = "the supervisor"
PERSON = "a person"


class Stale(MdfleetError):
    """The task changed after it was read, so what was decided about it no longer holds."""

    def __init__(self, task_id: str) -> None:
        super().__init__(f"{task_id} changed just now", "Look at it and try again.")


class Board(Reader):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.journal = Journal(layout)
        self.listeners: list[Callable[[Event], None]] = []
        self.moves = 0  # how many events this process has made
        self._lock = Lock(layout.private / "board.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Excludes every other mdfleet process and thread. People with editors are not excluded."""
        if not self.layout.present:
            raise locate.vanished(self.layout)
        with self._lock:
            if self._lock.depth == 1:
                self.journal.recover()
            yield

    def move(
        self, task_file: TaskFile, move: Move, by: str, why: str = "", section: str = "", **changes: Any
    ) -> TaskFile:
        """Append `section` to the task's file, apply `changes` to its record and move it, all or nothing.

        `changes` may hold `record`, to start from that instead of the present one.
        """
        from mdfleet.store.attachments import moving

        with self.locked():
            current = self.read(task_file.state, task_file.path.name)
            if current is None or current.digest != task_file.digest or self.record(task_file.id) != task_file.record:
                raise Stale(task_file.id)
            if task_file.state not in move.sources:
                raise MdfleetError(f"{task_file.id} is in {task_file.state}/, so it cannot be {move.verb}")
            target = self.layout.folders[move.target] / task_file.path.name if move.target else None
            if target and target != task_file.path and target.exists():
                raise Stale(task_file.id)  # a second file with its name, which intake will merge
            data = task_file.data() if task_file.digest else b""
            copied = moving.copy_ahead(self, task_file, move.target) if move.target and data else moving.Copied()
            if section and move.target is State.DONE:
                section += copied.remarks()
            appendix = edit.appendix(data, section) if section else b""
            digest = files.digest(data + appendix)
            record: Record = changes.pop("record", task_file.record)
            left = {**record.left, task_file.state: (len(data), task_file.digest)}
            if task_file.state is move.target:
                left = dict(record.left)
            changes.setdefault("held_by", ())
            if move.target is not State.BLOCKED:
                changes = {"block": None, "question": None, "options": (), "default": None, "default_at": 0.0} | changes
            changes = {"state": move.target, "phase": move.phase, "digest": digest, "left": left} | changes
            record = replace(record, filed=task_file.filed, **changes) if target else Record(runs=record.runs)
            source, destination = (f"{s}/{task_file.path.name}" if s else "" for s in (task_file.state, move.target))
            event = Event(
                task_file.id, move.verb, by, words.one_line(why, 300), source, destination, task_file.digest, digest
            )
            event = replace(event, attachments=(*copied.placed, *copied.spent))
            self._perform(Intent(event, record.dumps(), appendix.decode("latin-1"), len(data), copied.spent))
        return replace(
            task_file, state=move.target or task_file.state, path=target or task_file.path, digest=digest, record=record
        )

    def file(
        self,
        task_id: str,
        data: bytes,
        by: str,
        why: str,
        record: Record | None = None,
        *,
        to: State = State.TODO,
        verb: str = "added",
    ) -> None:
        """Put a new task into `todo/`, or straight into another folder if it must not start."""
        event = Event(task_id, verb, by, words.one_line(why, 300), "", f"{to}/{task_id}.md", "", files.digest(data))
        with self.locked():
            if self.get(task_id):
                raise MdfleetError(f"there is already a task {task_id}")
            self._perform(Intent(event, record.dumps() if record else None, data.decode("latin-1")))

    def amend(self, task_file: TaskFile, verb: str, by: str, why: str, section: str) -> None:
        """Append a section to a task that stays as it is."""
        with self.locked():
            data = task_file.data()
            appendix = edit.appendix(data, section)
            before, after = files.digest(data), files.digest(data + appendix)
            event = Event(
                task_file.id, verb, by, words.one_line(why, 300), task_file.place, task_file.place, before, after
            )
            record = replace(self.record(task_file.id), digest=after)
            self._perform(Intent(event, record.dumps(), appendix.decode("latin-1"), len(data)))

    def rewrite(self, task_file: TaskFile, data: bytes) -> TaskFile:
        """Replace a task's text on a person's behalf, unless it has changed since it was read."""
        with self.locked():
            if files.digest(old := task_file.data()) != task_file.digest:
                raise Stale(task_file.id)
            if len(old) >= READ_LIMIT:  # its end would be lost
                raise MdfleetError(f"{task_file.place} is over the limit of 1 MiB", "Shorten it first.")
            files.atomic_write(task_file.path.resolve(), data, mode=task_file.path.stat().st_mode & 0o777)
            return self.require(task_file.id)

    def clear_copy(self, copy: TaskFile, task_id: str, verb: str, why: str, to: State | None = None) -> None:
        """Delete a second file with a task's name, or move it `to` a folder as the new task `task_id`."""
        target = f"{to}/{task_id}.md" if to else ""
        with self.locked():
            current = self.read(copy.state, copy.path.name)
            if current is None or current.digest != copy.digest or current.writing:
                raise Stale(copy.id)
            event = Event(task_id, verb, SUPERVISOR, why, copy.place, target, copy.digest, copy.digest, copy=True)
            self._perform(Intent(event))

    def note(self, task_id: str, verb: str, by: str, why: str, **changes: Any) -> None:
        """Tell the audit trail of something that moves no file. `changes` are as for `move`."""
        with self.locked():
            record = replace(changes.pop("record", self.record(task_id)), **changes).dumps() if changes else None
            self._perform(Intent(Event(task_id, verb, by, words.one_line(why, 300)), record))

    def update(self, task_id: str, **changes: Any) -> Record:
        """Change a record, in a way that is not worth a line in the audit trail."""
        with self.locked():
            old = self.record(task_id)
            if (record := replace(old, **changes)) != old:
                self.layout.make(self.layout.record(task_id).parent)
                files.atomic_write(self.layout.record(task_id), record.dumps())
            return record

    def require(self, task_id: str) -> TaskFile:
        if task_file := self.get(task_id):
            return task_file
        raise Stale(task_id)

    def holders(self) -> list[PathLock]:
        """Who owns what. Records decide, not files: a file vanishes for a moment while an editor saves it."""
        started = {name.rpartition(".")[0] for name in files.names_in(self.layout.runs)}
        records = {task_id: self.record(task_id) for task_id in sorted(started)}
        return [PathLock.of(task_id, record) for task_id, record in records.items() if record.state is State.DOING]

    def _perform(self, intent: Intent) -> None:
        self.journal.perform(intent)
        self.moves += 1
        for listener in self.listeners:
            listener(intent.event)
