"""The merge queue of one target branch: the loop that starts checks, and acts on each as it ends.

`planner.py` chooses a batch, `stacker.py` makes its commits, and a slot checks the top one. `settler.py` lands a batch
that passes, and notes a failure in `verdicts.py`, from which the planner narrows it down to one task.
"""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from mdfleet import words
from mdfleet.checks.checker import Checker
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git.pools import pool_of
from mdfleet.git.target import Target
from mdfleet.landing import interrupted, places
from mdfleet.landing.already_landed import AlreadyLanded
from mdfleet.landing.batch import Batch
from mdfleet.landing.candidate import work_of
from mdfleet.landing.gates.protocol import Hold
from mdfleet.landing.planner import Plan, Planner, Running
from mdfleet.landing.settler import Settler
from mdfleet.landing.slots import Slots
from mdfleet.landing.waiting import WaitingLine
from mdfleet.model.ownership import PathLock
from mdfleet.store.board import Board, Stale
from mdfleet.store.merge_progress import Place
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 0.5
_WATCH_TARGET_EVERY = 0.1
_LOOK_AGAIN_AFTER = 2.0  # What holds work, such as an uncommitted edit, ends without an event.

_Admitted = Mapping[str, tuple[TaskFile, ResolvedSettings]]  # by work


class MergeQueue:
    def __init__(
        self,
        board: Board,
        repo: str,
        branch: str,
        notices: Notices,
        should_stop: Callable[[], bool],
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._board = board
        self._notices = notices
        self._should_stop = should_stop
        self._on_progress = on_progress
        self._woken = threading.Event()
        self._target = Target(pool_of(board.layout, repo), branch)
        self._line = WaitingLine(board, repo, branch)
        checker = Checker(board, repo, branch, should_stop)
        self._slots = Slots(checker, should_stop, self.wake)
        self._settler = Settler(board, self._target, self._line, checker, self._slots, notices, should_stop)
        self._stacker = self._settler.stacker
        self._watch = self._settler.watch

        self.places: dict[str, Place] = {}
        self._holds: dict[str, str] = {}
        self._held_by_gates: dict[str, str] = {}  # A task keeps such a hold until it is stacked again.
        self._halted_by = ""  # After an error that no task has caused, no check starts until the next drain.
        self._settings: object = None  # what the remembered results are valid for

    @property
    def holds(self) -> dict[str, str]:
        """Why a task that is handed in has not landed, by its id."""
        return self._settler.races.holds() | self._holds

    def wake(self) -> None:
        """Tell a running drain that the board has changed."""
        self._woken.set()

    def waits_its_turn(self, task_id: str) -> bool:
        """Whether the task's hold needs no notice of its own. Lost races have one notice for all tasks."""
        return self._holds.get(task_id) in (None, self._stacker.turns.waits.get(task_id))

    def drain(self) -> None:
        """Land everything that can land now."""
        self._halted_by = ""
        ever_held = set(self._holds)
        try:
            while not self._should_stop():
                self._woken.clear()
                has_more = self._step()
                # A new hold gets a second look, since a single failure of git may have caused it.
                if not ever_held.issuperset(self._holds):
                    ever_held.update(self._holds)
                    self._halted_by = ""
                elif not has_more and not self._slots:
                    return
                elif not has_more:
                    self._wait()
        finally:
            self._settler.end_drain()
            self._show_places([])

    def _wait(self) -> None:
        """Wait until a check ends, the board changes or the target moves."""
        deadline = time.monotonic() + _LOOK_AGAIN_AFTER
        while not self._woken.wait(_WATCH_TARGET_EVERY) and time.monotonic() < deadline:
            with contextlib.suppress(MdfleetError):
                self._target.refresh()
                if self._target.tip() != self._watch.tip:
                    return

    def _step(self) -> bool:
        """Act on the checks that have ended, and start new ones. Returns whether there is more to do at once."""
        self._settler.has_met_error = False
        has_more = False
        try:
            while self._settler.settle_one():
                has_more = True
            has_more |= self._start_checks()
        except Stale:  # A task has changed, so look at the line again.
            has_more = True
        except ProcessKilled:
            raise
        except MdfleetError as error:  # No single task has caused this, so all of them wait.
            logger.debug("nothing can land on %s", self._target.branch, exc_info=True)
            self._line.verified.clear()
            self._halted_by = words.one_line(str(error), 400)
            self._woken.set()  # Other checks may have ended too.
            has_more = False
        if self._halted_by:
            waiting = self._line.tasks(self._board.holders())
            self._holds = {task_file.id: self._halted_by for task_file in waiting}
        if self._settler.has_met_error:
            time.sleep(_PAUSE_AFTER_ERROR)
        return has_more or self._settler.has_met_error

    def _start_checks(self) -> bool:
        """Fill the free slots. Returns whether any task has left the line."""
        if self._halted_by:
            return False
        holders = self._board.holders()
        waiting = [each for each in self._line.tasks(holders) if each.id not in self._settler.rechecks]
        self._settler.keep_only(waiting, holders)
        try:
            if not self._is_ready_to_start():
                self._watch.look()
                return False
            interrupted.repair_checkout(self._board, self._target, self._notices)
            if waiting:
                self._target.refresh()
            self._watch.look()
            holds: dict[str, str] = {}
            admitted = self._admit(waiting, holders, holds)
            has_rejected = self._fill_slots(admitted)
            admitted_ids = {task_file.id for task_file, _ in admitted.values()}
            self._held_by_gates = {each: why for each, why in self._held_by_gates.items() if each in admitted_ids}
            self._holds = holds | self._held_by_gates
            return has_rejected
        finally:
            self._show_places(waiting)

    def _is_ready_to_start(self) -> bool:
        """Results are forgotten only while no check runs, so new settings wait for the running ones to end."""
        settings = load_config(self._board.layout).settings
        is_outdated = settings != self._settings or self._settler.blame.is_outdated
        if self._slots:
            return not is_outdated and self._free_slots() > 0
        self._settings = settings
        self._settler.tidy(forget_all=is_outdated)
        return True

    def _free_slots(self) -> int:
        return self._slots.free(seeks_culprit=bool(self._settler.verdicts.suspect_groups()))

    def _admit(self, waiting: Sequence[TaskFile], holders: Sequence[PathLock], holds: dict[str, str]) -> _Admitted:
        """Why each of the other tasks waits is added to `holds`."""
        admitted = {}
        already_landed = AlreadyLanded(self._target.repo, self._watch.tip)
        for task_file in waiting:
            why = self._settler.why_held(task_file)
            if why:
                holds[task_file.id] = why
                continue
            with self._settler.on_behalf_of([task_file]):
                answer = self._line.admit(task_file, holders, already_landed)
                if not isinstance(answer, Hold):
                    admitted[work_of(task_file)] = (task_file, answer)
                elif answer.why:
                    holds[task_file.id] = answer.why
        return admitted

    def _fill_slots(self, admitted: _Admitted) -> bool:
        """Returns whether the gates have sent any task back."""
        line, alone = self._line_up(admitted)
        has_rejected = False
        free = self._free_slots()
        while free > 0 and not self._should_stop():
            running = [Running(slot.works, slot.can_land) for slot in self._slots.running if slot.batch]
            plan = Planner(line, alone, running, self._settler.verdicts).next(free, self._settler.races.keep_being_lost)
            if plan is None:
                break
            if not plan.below and len(plan.works) == 1 and self._settler.confirm(plan.works[0]):
                free -= 1
                continue
            batch, tried = self._stack(plan, admitted)
            has_rejected |= batch.rejected_any
            stacked = {candidate.work for candidate in batch.candidates}
            line = [work for work in line if work in stacked or work not in tried]
            if stacked.isdisjoint(plan.works):
                line = [work for work in line if work != plan.works[0]]
                continue
            self._settler.check(batch.candidates)
            free -= 1
        return has_rejected

    def _line_up(self, admitted: _Admitted) -> tuple[list[str], set[str]]:
        """Returns the work that may be checked, and the part of it that may share no batch."""
        being_checked = {work for slot in self._slots.running for work in slot.works}
        line, alone = [], set()
        for work, (task_file, resolved) in admitted.items():
            if self._stacker.waits_behind.get(work) in being_checked:
                continue
            with self._settler.on_behalf_of([task_file]):
                if self._settler.must_go_alone(task_file, resolved):
                    alone.add(work)
                line.append(work)
        return line, alone

    def _stack(self, plan: Plan, admitted: _Admitted) -> tuple[Batch, set[str]]:
        """Returns the batch, and the work that was offered to it. The gates may have left some of that out."""
        below = plan.below
        if len(below) + len(plan.works) > self._stacker.largest or not admitted.keys() >= set(below):
            below = ()
        batch = self._stacker.new_batch(self._watch.tip, self._slots.idle_checker())
        tried = set()
        for work in [*below, *plan.works]:
            task_file, resolved = admitted[work]
            tried.add(work)
            self._held_by_gates.pop(task_file.id, None)
            with self._settler.on_behalf_of([task_file]):
                added = batch.add(task_file, resolved)
                if added and (not added.paths or len(batch.candidates) >= self._stacker.largest):
                    break
        self._held_by_gates |= batch.holds
        if below:
            self._stacker.waits_behind |= {work: below[-1] for work in batch.misfits if work not in below}
        return batch, tried

    def _show_places(self, waiting: Sequence[TaskFile]) -> None:
        current = places.of(waiting, self._slots.running, self._settler.verdicts) | self._settler.rechecks.places()
        if current != self.places:
            self.places = current
            self._on_progress()
