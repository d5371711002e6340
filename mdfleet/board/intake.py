"""Acting on what people do with files: drop, type, answer, move, delete."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection

from mdfleet.board import actions, copies
from mdfleet.board.attachments import lookup
from mdfleet.board.board import PERSON, SUPERVISOR, Board, Stale
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.board.settle import VANISH, Settling
from mdfleet.board.skim import Sleepers
from mdfleet.board.survey import Survey
from mdfleet.tasks.record import Record, totals
from mdfleet.tasks.states import Block, Move, Phase, State


class Intake:
    """Compares the folders with the records, so it needs no events and misses nothing while it is not running."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.unsettled: dict[str, float] = {}  # seconds to wait, by path within the queue
        self.typing: set[str] = set()  # the ids of those files
        self.next_look = math.inf  # seconds until something falls due
        self._settling = Settling()
        self._sleepers = Sleepers(board)
        self._missing: dict[str, float] = {}

    @property
    def pending(self) -> bool:
        """Whether something will happen without anyone doing more."""
        return bool(self._missing) or any(wait < math.inf for wait in self.unsettled.values())

    def survey(self, now: float, busy: Collection[str] = (), touched: Collection[str] | None = None) -> Survey:
        """Act until the board is in order. `now` is monotonic; `busy` tasks still have a process to be stopped.

        The survey leaves out the tasks that are asleep. See `Sleepers`, also for `touched`.
        """
        with self.board.locked():
            for _ in range(10):  # one action can call for another: merge a copy, then read its answer
                if not self._reconcile(survey := self._sleepers.survey(touched), now, busy):
                    self._sleepers.tuck_in(survey, self.typing)
                    return survey
            return self._sleepers.survey(touched)

    def _reconcile(self, survey: Survey, now: float, busy: Collection[str]) -> bool:
        scan, settle = survey.scan, survey.config.settings.settle
        found = [*scan.entries.values(), *scan.strays]
        self._settling.observe(found, scan.unread, now)
        waits = {entry.path: wait for entry in found if (wait := self._settling.wait(entry, settle, now))}
        self.unsettled = {f"{path.parent.name}/{path.name}": wait for path, wait in waits.items()}
        self.typing = {entry.id for entry in found if entry.path in waits}
        self.next_look = min(waits.values(), default=math.inf)
        before = self.board.moves
        for entry in scan.strays:
            if entry.path not in waits:
                with contextlib.suppress(Stale, FileNotFoundError):
                    self._stray(entry)
        for entry in scan.entries.values():
            if entry.id not in busy and not entry.writing and not entry.empty:
                with contextlib.suppress(Stale, FileNotFoundError):
                    self._task(entry, survey, settled=entry.path not in waits)
        self._departed(survey, now, busy)
        return self.board.moves != before

    def _stray(self, stray: Entry) -> None:
        task = self.board.require(stray.id)
        if task.state is State.DONE:
            copies.renew(self.board, stray, task)
        elif not task.writing and not task.path.samefile(stray.path):
            copies.fold(self.board, task, stray)

    def _task(self, entry: Entry, survey: Survey, settled: bool) -> None:
        board, record = self.board, entry.record
        problem = survey.problems.get(entry.id)
        if entry.state is record.state and (name := survey.scan.done.get(entry.id)):
            if late := board.read(State.DONE, name):
                copies.fold(board, entry, late)
        elif record.state is State.DONE and not copies.was_moved_back(entry):
            if settled:
                copies.renew(board, entry, None)
        elif entry.state is not record.state and (record.state or entry.state is State.DOING):
            if settled or entry.state is State.BLOCKED:  # a pause does not wait for the typing to end
                self._moved(entry)
        elif not settled:
            return
        elif entry.state is State.BLOCKED:
            self._blocked(entry, survey)
        elif problem and record.phase in (None, Phase.QUEUED):
            actions.block(board, entry, Block.BROKEN, SUPERVISOR, str(problem))
        elif unclear := survey.unclear_keys(entry):
            actions.ask_about_keys(board, entry, unclear)

    def _moved(self, entry: Entry) -> None:
        if entry.state is State.BLOCKED:
            record = Record(runs=entry.record.runs) if entry.record.state is State.DONE else entry.record
            actions.block(self.board, entry, Block.PAUSED, PERSON, "Paused; its work is kept.", record=record)
        else:
            actions.retry(self.board, entry, PERSON)

    def _blocked(self, entry: Entry, survey: Survey) -> None:
        board, record = self.board, entry.record
        problem = survey.problems.get(entry.id)
        if record.block is Block.BROKEN:
            problem = problem or lookup.problem(board, entry)
            if problem is None:
                board.move(entry, Move.MEND, PERSON, section=actions.MENDED if entry.question else "")
            elif not (record.question or "").startswith(problem.cause):
                actions.block(board, entry, Block.BROKEN, SUPERVISOR, str(problem))
        elif entry.answer:
            actions.answer(board, entry, entry.answer, PERSON, written=True)
        elif record.held_by:
            if problem is None and not survey.unclear_keys(entry):
                board.move(entry, Move.MEND, PERSON, "no key holds it now", actions.MENDED)
        elif record.block is Block.BUDGET and (terms := survey.terms.get(entry.id)):
            if not (terms.budget and totals(record.runs).exhausts(terms.budget)):
                board.move(entry, Move.MEND, PERSON, f"its budget is now {terms.budget or 'unlimited'}", actions.MENDED)
        elif record.default is not None:
            if record.default_at <= survey.now:
                actions.answer_by_default(board, entry)
            else:
                self.next_look = min(self.next_look, record.default_at - survey.now)

    def _departed(self, survey: Survey, now: float, busy: Collection[str]) -> None:
        """Started tasks whose files are in `done/` or nowhere."""
        board, missing = self.board, {}
        for task_id in {folder.task_id for folder in RunFolder.all(board.layout)} - survey.scan.entries.keys():
            with contextlib.suppress(Stale):
                record, entry = board.record(task_id), board.get(task_id)
                if record.state in (None, State.DONE) or task_id in busy:
                    continue
                if entry is None:
                    missing[task_id] = self._missing.get(task_id, now)
                    if now - missing[task_id] >= VANISH:
                        why = f"its file was deleted; {actions.work_kept(record)}"
                        board.note(task_id, "cancelled", PERSON, why, record=Record(runs=record.runs))
                        del missing[task_id]
                elif entry.state is State.DONE:
                    why = f"marked done by hand; {actions.work_kept(record)}"
                    board.move(entry, Move.FINISH, PERSON, why, work="", commit=None, branch=None)
        self._missing = missing
        if missing:
            self.next_look = min(self.next_look, VANISH / 4)
