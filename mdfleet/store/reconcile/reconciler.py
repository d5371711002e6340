"""Acting on what people do with files: drop, type, answer, move, delete."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection
from dataclasses import replace

from mdfleet.model.events import PERSON, SUPERVISOR
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.usage import totals
from mdfleet.store import actions
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.lazy_scan import Sleepers
from mdfleet.store.reader import TaskFile
from mdfleet.store.reconcile import duplicates
from mdfleet.store.reconcile.debouncer import SAVE_GRACE, Debouncer
from mdfleet.store.run_folder import RunFolder


class Reconciler:
    """Compares the folders with the records, so it needs no events and misses nothing while it is not running."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.unsettled: dict[str, float] = {}  # seconds to wait, by path within the queue
        self.typing: set[str] = set()  # the ids of those files
        self.next_look = math.inf  # seconds until something falls due
        self._settling = Debouncer()
        self._sleepers = Sleepers(board)
        self._missing: dict[str, float] = {}

    @property
    def pending(self) -> bool:
        """Whether something will happen without anyone doing more."""
        return bool(self._missing) or any(wait < math.inf for wait in self.unsettled.values())

    def snapshot(self, now: float, busy: Collection[str] = (), touched: Collection[str] | None = None) -> BoardSnapshot:
        """Act until the board is in order. `now` is monotonic; `busy` tasks still have a process to be stopped.

        The survey leaves out the tasks that are asleep. See `Sleepers`, also for `touched`.
        """
        with self.board.locked():
            for _ in range(10):  # one action can call for another: merge a copy, then read its answer
                if not self._reconcile(snapshot := self._sleepers.snapshot(touched), now, busy):
                    self._sleepers.tuck_in(snapshot, self.typing)
                    return snapshot
            return self._sleepers.snapshot(touched)

    def _reconcile(self, snapshot: BoardSnapshot, now: float, busy: Collection[str]) -> bool:
        scan, settle = snapshot.scan, snapshot.config.settings.settle
        found = [*scan.entries.values(), *scan.strays]
        self._settling.observe(found, scan.unread, now)
        waits = {task_file.path: wait for task_file in found if (wait := self._settling.wait(task_file, settle, now))}
        self.unsettled = {f"{path.parent.name}/{path.name}": wait for path, wait in waits.items()}
        self.typing = {task_file.id for task_file in found if task_file.path in waits}
        self.next_look = min(waits.values(), default=math.inf)
        before = self.board.journal.performed
        for task_file in scan.strays:
            if task_file.path not in waits:
                with contextlib.suppress(Stale, FileNotFoundError):
                    self._stray(task_file)
        for task_file in scan.entries.values():
            if task_file.id not in busy and not task_file.writing and not task_file.empty:
                with contextlib.suppress(Stale, FileNotFoundError):
                    self._task(task_file, snapshot, settled=task_file.path not in waits)
        self._departed(snapshot, now, busy)
        return self.board.journal.performed != before

    def _stray(self, stray: TaskFile) -> None:
        task = self.board.require(stray.id)
        if task.state is State.DONE:
            duplicates.renew(self.board, stray, task)
        elif not task.writing and not task.path.samefile(stray.path):
            duplicates.fold(self.board, task, stray)

    def _task(self, task_file: TaskFile, snapshot: BoardSnapshot, settled: bool) -> None:
        board, record = self.board, task_file.record
        problem = snapshot.problems.get(task_file.id)
        if task_file.state is record.state and (name := snapshot.scan.done.get(task_file.id)):
            if late := board.read(State.DONE, name):
                duplicates.fold(board, task_file, late)
        elif record.state is State.DONE and not duplicates.was_moved_back(task_file):
            if settled:
                duplicates.renew(board, task_file, None)
        elif task_file.state is not record.state and (record.state or task_file.state is State.DOING):
            if settled or task_file.state is State.BLOCKED:  # a pause does not wait for the typing to end
                self._moved(task_file)
        elif not settled:
            return
        elif task_file.state is State.BLOCKED:
            self._blocked(task_file, snapshot)
        elif problem and record.phase in (None, Phase.QUEUED):
            actions.block(board, task_file, Block.BROKEN, SUPERVISOR, str(problem))
        elif unclear := snapshot.unclear_keys(task_file):
            actions.ask_about_keys(board, task_file, unclear)

    def _moved(self, task_file: TaskFile) -> None:
        if task_file.state is State.BLOCKED:
            actions.pause(self.board, task_file, PERSON)
        else:
            actions.retry(self.board, task_file, PERSON)

    def _blocked(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        board, record = self.board, task_file.record
        problem = snapshot.problems.get(task_file.id)
        if record.question.kind is Block.BROKEN:
            problem = problem or lookup.problem(board, task_file)
            if problem is None:
                board.move(task_file, Move.UNBLOCK, PERSON, section=actions.MENDED if task_file.question else "")
            elif not (record.question.text or "").startswith(problem.cause):
                actions.block(board, task_file, Block.BROKEN, SUPERVISOR, str(problem))
        elif task_file.answer:
            actions.answer(board, task_file, task_file.answer, PERSON, written=True)
        elif record.question.held_by:
            if problem is None and not snapshot.unclear_keys(task_file):
                board.move(task_file, Move.UNBLOCK, PERSON, "no key holds it now", actions.MENDED)
        elif record.question.kind is Block.BUDGET and (resolved := snapshot.resolved.get(task_file.id)):
            if not (resolved.budget and totals(record.runs).exhausts(resolved.budget)):
                board.move(
                    task_file,
                    Move.UNBLOCK,
                    PERSON,
                    f"its budget is now {resolved.budget or 'unlimited'}",
                    actions.MENDED,
                )
        elif record.question.default is not None:
            if record.question.default_at <= snapshot.now:
                actions.answer_by_default(board, task_file)
            else:
                self.next_look = min(self.next_look, record.question.default_at - snapshot.now)

    def _departed(self, snapshot: BoardSnapshot, now: float, busy: Collection[str]) -> None:
        """Started tasks whose files are in `done/` or nowhere."""
        board, missing = self.board, {}
        for task_id in {folder.task_id for folder in RunFolder.all(board.layout)} - snapshot.scan.entries.keys():
            with contextlib.suppress(Stale):
                record, task_file = board.record(task_id), board.get(task_id)
                if record.state in (None, State.DONE) or task_id in busy:
                    continue
                if task_file is None:
                    missing[task_id] = self._missing.get(task_id, now)
                    if now - missing[task_id] >= SAVE_GRACE:
                        why = f"its file was deleted; {actions.work_kept(record)}"
                        board.move_deleted(task_id, Move.CANCEL, PERSON, why)
                        del missing[task_id]
                elif task_file.state is State.DONE:
                    why = f"marked done by hand; {actions.work_kept(record)}"
                    work = replace(record.work, commit="")
                    landing = replace(record.landing, commit=None, branch=None)
                    board.move(task_file, Move.FINISH, PERSON, why, record=replace(record, work=work, landing=landing))
        self._missing = missing
        if missing:
            self.next_look = min(self.next_look, SAVE_GRACE / 4)
