"""The board: the queue's one lock, and the only functions by which a task's file or record changes."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.model import edit, record_format
from mdfleet.model.events import SUPERVISOR, Event
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import Question, Record, Work
from mdfleet.model.states import Move, Position, State
from mdfleet.model.verbs import Verb
from mdfleet.store import finished_text
from mdfleet.store.journal import Intent, Journal
from mdfleet.store.other_queues import OtherQueues
from mdfleet.store.reader import Reader
from mdfleet.store.task_file import READ_LIMIT, TaskFile
from mdfleet.system import files
from mdfleet.system.locks import Lock

logger = logging.getLogger(__name__)

_LONGEST_REASON = 300
_LONG_HOLD = 0.5  # holding the lock for more seconds than this is logged


class Stale(MdfleetError):
    """The task changed after it was read, so a decision that was based on that reading must be made again."""

    def __init__(self, task_id: str) -> None:
        super().__init__(f"{task_id} changed just now", "Look at it and try again.")


class Board(Reader):
    """A queue's tasks and records. Reading them needs no lock, and every change is made under `locked`."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.journal = Journal(layout)
        self.other_queues = OtherQueues(layout)
        self.listeners: list[Callable[[Event], None]] = []
        self._lock = Lock(layout.private / "board.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Exclude every other mdfleet process and thread. A user's editor is not excluded."""
        if not self.layout.present:
            raise locate.vanished_error(self.layout)
        with self._lock:
            if self._lock.depth > 1:
                yield
                return
            taken = time.monotonic()
            postponements = self.journal.postponements
            try:
                self.journal.recover()
                yield
            finally:
                held = time.monotonic() - taken
                if held > _LONG_HOLD:
                    logger.debug("the board's lock was held for %.1f s", held, stack_info=True)
            has_postponed = self.journal.postponements > postponements
        if has_postponed:
            self._await_postponed_moves()

    def _await_postponed_moves(self) -> None:
        """Give an editor time to finish saving a file that is to be moved. The lock is free between the tries."""
        while self.journal.postponed_ids():
            time.sleep(0.01)
            with self._lock:
                self.journal.recover()

    def require(self, task_id: str) -> TaskFile:
        task_file = self.get(task_id)
        if task_file is None:
            raise Stale(task_id)
        return task_file

    def holders(self, repos: Iterable[str] = ()) -> list[PathLock]:
        """Who owns which paths. Records decide and not files, since a file vanishes while an editor saves it.

        Other queues' tasks are included, in `repos` and in the repositories of this queue's started tasks.
        """
        started = {name.rpartition(".")[0] for name in files.list_folder(self.layout.runs)}
        records = {task_id: self.record(task_id) for task_id in sorted(started)}
        own = [PathLock.of(task_id, record) for task_id, record in records.items() if record.state is State.DOING]
        return own + self.other_queues.holders({*repos, *(record.claim.repo for record in records.values())})

    # Changes of state.

    def move(
        self, task_file: TaskFile, move: Move, by: str, why: str = "", section: str = "", record: Record | None = None
    ) -> TaskFile:
        """Append `section` to the task's file, replace its record and move the file: all of it, or nothing."""
        from mdfleet.store.attachments import moving

        record = record or task_file.record
        target = self.layout.folders[move.target] / task_file.path.name if move.target else None
        with self.locked():
            self._require_unchanged(task_file)
            _require_allowed(task_file.id, Position.of(task_file.state, task_file.record.phase), move, record)
            if target and target != task_file.path and target.exists():
                raise Stale(task_file.id)  # a second file has the name, and the reconciler must merge the two

            data = task_file.data() if task_file.digest else b""
            attachments = moving.PlacedAttachments()
            if move.target and data:
                attachments = moving.place_ahead(self, task_file, move.target)
            if section and move.target is State.DONE:
                section += attachments.explain_displaced()
            appendix = edit.bytes_to_append(data, section) if section else b""
            digest = files.digest(data + appendix)

            left = dict(record.left)
            if task_file.state is not move.target:
                left[task_file.state] = (len(data), task_file.digest)
            record = _moved(replace(record, digest=digest, left=left, filed=task_file.filed), move)
            event = replace(
                _move_event(task_file.id, move, by, why, task_file.record, record),
                source=task_file.place,
                target=f"{move.target}/{task_file.path.name}" if move.target else "",
                before=task_file.digest,
                after=digest,
                attachments=(*attachments.placed, *attachments.obsolete),
            )
            stored = record_format.dumps(record)
            if move.target is State.DONE:
                finished_text.keep(self.layout, task_file.id, data + appendix)
            self._perform(Intent(event, stored, appendix.decode("latin-1"), len(data), attachments.obsolete))
        if move.target and target:
            task_file = replace(task_file, state=move.target, path=target)
        return replace(task_file, digest=digest, record=record)

    def move_deleted(self, task_id: str, move: Move, by: str, why: str, *, announce: bool = True) -> None:
        """Finish or cancel a task whose file a user has deleted. Only its record is left to change.

        Pass `announce=False` if the audit trail records the deletion already.
        """
        with self.locked():
            old = self.record(task_id)
            if old.state not in (None, State.DONE):
                _require_allowed(task_id, Position.of(old.state, old.phase), move, old)
            if move is Move.CANCEL and self._put_back_finished(task_id, old, by):
                return
            record = _moved(old, move)
            if announce:
                self._perform(Intent(_move_event(task_id, move, by, why, old, record), record_format.dumps(record)))
            else:
                self._write_record(task_id, record)

    def _put_back_finished(self, task_id: str, record: Record, by: str) -> bool:
        """Deleting a follow-up's file cancels only the follow-up. Returns whether the task is back in `done/`."""
        if not record.follow_up:
            return False
        data = finished_text.read_data(self.layout, task_id, record.follow_up.finished)
        if data is None:
            return False
        done = Record(State.DONE, digest=files.digest(data), runs=record.runs, earlier=record.landings)
        done = replace(done, filed=record.filed, work=Work(summary=record.follow_up.earlier_summary))
        done = replace(done, landing=record.landing.unfinished_part())
        why = "its follow-up only, whose file was deleted"
        self.file(task_id, data, by, why, done, to=State.DONE, verb=Verb.CANCELLED)
        return True

    def file(
        self,
        task_id: str,
        data: bytes,
        by: str,
        why: str,
        record: Record | None = None,
        *,
        to: State = State.TODO,
        verb: Verb = Verb.ADDED,
        also_write: Mapping[str, str] | None = None,
    ) -> None:
        """Put a new task into `todo/`, or straight into another folder if it must not start.

        `also_write` has the new text of other files, by path in the queue. They change with the filing, or not at all.
        """
        event = replace(_event(task_id, verb, by, why), target=f"{to}/{task_id}.md", after=files.digest(data))
        stored = record_format.dumps(record) if record else None
        with self.locked():
            if self.get(task_id):
                raise MdfleetError(f"there is already a task {task_id}")
            self._perform(Intent(event, stored, data.decode("latin-1"), also_write=also_write or {}))

    # Changes that leave a task where it is.

    def amend(
        self, task_file: TaskFile, verb: Verb, by: str, why: str, section: str, record: Record | None = None
    ) -> None:
        """Append a section to a task's file. To replace its record too, hold the lock from before reading that."""
        with self.locked():
            data = task_file.data()
            appendix = edit.bytes_to_append(data, section)
            event = replace(
                _event(task_file.id, verb, by, why),
                source=task_file.place,
                target=task_file.place,
                before=files.digest(data),
                after=files.digest(data + appendix),
            )
            record = replace(record or self.record(task_file.id), digest=event.after)
            self._perform(Intent(event, record_format.dumps(record), appendix.decode("latin-1"), len(data)))

    def rewrite(self, task_file: TaskFile, data: bytes) -> TaskFile:
        """Replace a task's text on a user's behalf, unless it has changed since it was read."""
        with self.locked():
            old = task_file.data()
            if files.digest(old) != task_file.digest:
                raise Stale(task_file.id)
            if len(old) >= READ_LIMIT:  # the end of the file was not read, and would be lost
                raise MdfleetError(f"{task_file.place} is over the limit of 1 MiB", "Shorten it first.")

            def require_unsaved() -> None:
                # Flushing the new text takes time, in which a user may have saved the file.
                if task_file.data() != old:
                    raise Stale(task_file.id)

            mode = task_file.path.stat().st_mode & 0o777
            files.atomic_write(task_file.path.resolve(), data, mode=mode, before_rename=require_unsaved)
            return self.require(task_file.id)

    def replace_text(self, task_file: TaskFile, data: bytes, by: str, why: str) -> None:
        """Replace a task's text. Unlike `rewrite`, this is an event of its own, which says who edited it."""
        with self.locked():
            self.rewrite(task_file, data)
            event = replace(
                _event(task_file.id, Verb.EDITED, by, why),
                source=task_file.place,
                target=task_file.place,
                before=task_file.digest,
                after=files.digest(data),
            )
            record = replace(self.record(task_file.id), digest=event.after)
            self._perform(Intent(event, record_format.dumps(record)))

    def clear_copy(self, copy: TaskFile, task_id: str, verb: Verb, why: str, to: State | None = None) -> None:
        """Delete a second file with a task's name, or move it `to` a folder as the new task `task_id`."""
        target = f"{to}/{task_id}.md" if to else ""
        with self.locked():
            current = self.read(copy.state, copy.path.name)
            if current is None or current.digest != copy.digest or current.writing:
                raise Stale(copy.id)
            event = Event(task_id, verb, SUPERVISOR, why, copy.place, target, copy.digest, copy.digest, copy=True)
            self._perform(Intent(event))

    def note(
        self, task_id: str, verb: Verb, by: str, why: str, record: Record | None = None, undone_by: str | None = None
    ) -> None:
        """Add a line to the audit trail. To replace the task's record too, hold the lock from before reading it."""
        with self.locked():
            event = replace(_event(task_id, verb, by, why), undone_by=undone_by)
            stored = None
            if record:
                self._require_same_state(task_id, record)
                stored = record_format.dumps(record)
            self._perform(Intent(event, stored))

    def save_record(self, task_id: str, record: Record) -> None:
        """Replace a task's record without a line in the audit trail. Hold the lock from before reading it."""
        with self.locked():
            self._require_same_state(task_id, record)
            if record != self.record(task_id):
                self._write_record(task_id, record)

    def _require_unchanged(self, task_file: TaskFile) -> None:
        if task_file.id in self.journal.postponed_ids():
            raise Stale(task_file.id)
        current = self.read(task_file.state, task_file.path.name)
        if current is None or current.digest != task_file.digest or self.record(task_file.id) != task_file.record:
            raise Stale(task_file.id)

    def _require_same_state(self, task_id: str, record: Record) -> None:
        """Only a move may change a task's state or phase."""
        current = self.record(task_id)
        if (record.state, record.phase) != (current.state, current.phase):
            raise Stale(task_id)

    def _write_record(self, task_id: str, record: Record) -> None:
        path = self.layout.record(task_id)
        self.layout.make(path.parent)
        files.atomic_write(path, record_format.dumps(record))

    def _require_own_name(self, task_id: str) -> None:
        """Otherwise this task's record would overwrite the other's."""
        other = self.lookalike(task_id)
        if other:
            raise MdfleetError(f"this file system cannot tell {task_id} from the task {other}", "Use another name.")

    def _perform(self, intent: Intent) -> None:
        if intent.event.task and not intent.event.copy:
            self._require_own_name(intent.event.task)
        self.journal.perform(intent)
        logger.debug("%s", intent.event)
        for listener in self.listeners:
            listener(intent.event)


def _require_allowed(task_id: str, position: Position, move: Move, record: Record) -> None:
    if position not in move.sources:
        raise MdfleetError(f"{task_id} is {position}, so it cannot be {move.verb}")
    if move is Move.LAND_SAVED_WORK and not record.work.commit:
        raise MdfleetError(f"{task_id} has no work to land")


def _moved(record: Record, move: Move) -> Record:
    if move.target is None:
        return Record(runs=record.runs)  # a cancelled task's runs still count towards budgets
    if move.target is not State.BLOCKED:
        record = replace(record, question=Question())
    return replace(record, state=move.target, phase=move.phase)


def _event(task_id: str, verb: Verb, by: str, why: str) -> Event:
    return Event(task_id, verb, by, words.one_line(why, _LONGEST_REASON))


def _move_event(task_id: str, move: Move, by: str, why: str, old: Record, new: Record) -> Event:
    event = replace(_event(task_id, move.verb, by, why), block=new.question.kind)
    if new.attempts.failures > old.attempts.failures:
        event = replace(event, attempt=new.attempts.failures)
    if move is Move.FINISH and new.landing.commit:
        event = replace(event, commit=new.landing.commit, branch=new.landing.branch or new.claim.target)
    return event
