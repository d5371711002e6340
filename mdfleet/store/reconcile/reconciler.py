"""The reconciler, which finds what users have done to the task files and makes the moves that follow from it."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Collection
from dataclasses import replace

from mdfleet import words
from mdfleet.model.events import PERSON, SUPERVISOR
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.usage import totals
from mdfleet.store import actions, answers, claim_origin, landing_marks, retries
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.lazy_scan import LazyScanner
from mdfleet.store.reconcile import duplicates
from mdfleet.store.reconcile.debouncer import SAVE_GRACE, Debouncer
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

# One action can call for another, as when a second file is merged and its answer is then read.
_MAX_PASSES = 10
_POLL = SAVE_GRACE / 4  # how often to look for a file that an editor may be about to put back
_CHANGED_SINCE_SCAN = "%s changed after the scan, so it is left for the next scan"


class Reconciler:
    """Compares the folders with the records, so it needs no events and misses nothing while it is not running."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.unsettled: dict[str, float] = {}  # for each file that is being edited, the seconds to wait, by path
        self.being_edited: set[str] = set()  # the ids of those files
        self.next_due = math.inf  # seconds until something falls due
        self._debouncer = Debouncer()
        self._scanner = LazyScanner(board)
        self._missing_since: dict[str, float] = {}

    @property
    def pending(self) -> bool:
        """Whether something will happen without the user doing more."""
        return bool(self._missing_since) or any(wait < math.inf for wait in self.unsettled.values())

    def prefetch(self) -> None:
        """Do the slow git reads that the next `reconcile` may need. Call this before taking the board's lock."""
        if self._scanner.latest:
            self._scanner.latest.prefetch_merges()

    def reconcile(
        self, now: float, busy: Collection[str] = (), touched: Collection[str] | None = None
    ) -> BoardSnapshot:
        """Make moves until none is due, and return a snapshot of the board.

        `now` is on the monotonic clock. The `busy` tasks still have a process that must be stopped first.
        The snapshot leaves out tasks that wait for a dependency. See `LazyScanner`, which also explains `touched`.
        """
        journal = self.board.journal
        with self.board.locked():
            for _ in range(_MAX_PASSES):
                snapshot = self._scanner.snapshot(touched)
                performed = journal.performed
                self._reconcile(snapshot, now, busy)
                if journal.performed == performed:
                    self._scanner.skip_waiting(snapshot, self.being_edited)
                    return snapshot
            logger.debug("moves are still due after %d passes", _MAX_PASSES)
            return self._scanner.snapshot(touched)

    def _reconcile(self, snapshot: BoardSnapshot, now: float, busy: Collection[str]) -> None:
        # These files are out of place because the journal has yet to move them, and not because the user did.
        postponed = self.board.journal.postponed_ids()
        postponed |= landing_marks.misplaced(self.board)  # If their work lands, these go to done/ after all.
        self._find_unsettled(snapshot, now, postponed)
        skipped = {*busy, *postponed}
        for copy in snapshot.scan.duplicates:
            if copy.place in self.unsettled:
                continue
            try:
                self._resolve_duplicate(copy)
            except (Stale, FileNotFoundError):
                logger.debug(_CHANGED_SINCE_SCAN, copy.place)
        for task_file in snapshot.scan.task_files.values():
            if task_file.id in postponed or task_file.writing or task_file.empty:
                continue
            try:
                if task_file.id not in busy:
                    self._reconcile_task(task_file, snapshot)
                elif task_file.record.follow_up:  # The user may go on typing in the file that they moved from done/.
                    self._merge_copy_in_done(task_file, snapshot)
            except (Stale, FileNotFoundError):
                logger.debug(_CHANGED_SINCE_SCAN, task_file.place)
        self._reconcile_departed(snapshot, now, skipped)

    def _find_unsettled(self, snapshot: BoardSnapshot, now: float, postponed: Collection[str]) -> None:
        scan = snapshot.scan
        task_files = [*scan.task_files.values(), *scan.duplicates]
        self._debouncer.observe(task_files, scan.unread, now)
        unsettled = {}
        being_edited = set()
        for task_file in task_files:
            wait = self._debouncer.seconds_to_wait(task_file, snapshot.config.settings.settle, now)
            if task_file.id in postponed:
                wait = _POLL
            if wait:
                unsettled[task_file.place] = wait
                being_edited.add(task_file.id)
        if unsettled.keys() != self.unsettled.keys():
            logger.debug("files that are being edited: %s", sorted(unsettled))
        self.unsettled = unsettled
        self.being_edited = being_edited
        self.next_due = min(unsettled.values(), default=math.inf)

    def _resolve_duplicate(self, copy: TaskFile) -> None:
        task_file = self.board.require(copy.id)
        if task_file.state is State.DONE and duplicates.is_follow_up(self.board, task_file, copy):
            duplicates.merge_follow_up(self.board, task_file, copy)
        elif task_file.state is State.DONE:
            duplicates.give_new_id(self.board, copy, task_file)
        elif not task_file.writing and not task_file.path.samefile(copy.path):
            duplicates.merge(self.board, task_file, copy)

    def _reconcile_task(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        record = task_file.record
        settled = task_file.place not in self.unsettled
        lookalike = self.board.lookalike(task_file.id)
        if lookalike:
            if settled:
                duplicates.rename_lookalike(self.board, task_file, lookalike)
            return

        if self._merge_copy_in_done(task_file, snapshot):
            return
        if record.state is State.DONE and not duplicates.was_moved_back(self.board, task_file):
            if settled:
                duplicates.give_new_id(self.board, task_file, None)
        elif _was_moved_by_user(task_file):
            if task_file.state is State.BLOCKED:  # a pause does not wait for the typing to end
                actions.pause(self.board, task_file, PERSON)
            elif settled:
                logger.debug("%s: its record says %s, so the user has moved it", task_file.place, record.state)
                retries.retry(self.board, task_file, PERSON)
        elif task_file.state is State.DOING and claim_origin.is_foreign(self.board, task_file.id, record.claim):
            self._ask_about_foreign_claim(task_file)
        elif settled and task_file.state is State.BLOCKED:
            self._reconcile_blocked(task_file, snapshot)
        elif settled:
            self._block_if_needed(task_file, snapshot)

    def _merge_copy_in_done(self, task_file: TaskFile, snapshot: BoardSnapshot) -> bool:
        """Returns whether an unfinished task has a second file in `done/`."""
        if task_file.state is not task_file.record.state:
            return False
        name = snapshot.scan.done.get(task_file.id)
        if not name:
            return False
        copy = self.board.read(State.DONE, name)
        if copy and not copy.writing:
            duplicates.merge(self.board, task_file, copy)
        return True

    def _ask_about_foreign_claim(self, task_file: TaskFile) -> None:
        claim = task_file.record.claim
        if task_file.record.step:  # The question is put for its workflow, which files the step again on a yes.
            self.board.move(task_file, Move.DISMISS, SUPERVISOR, "another copy of this queue started it")
            return
        working = claim_origin.working_queue(self.board, task_file.id, claim)
        who = "Another copy of this queue, perhaps on another machine,"
        if working:
            who = f"The queue {working.root}"
        question = (
            f"{who} started this task at {words.local_time(claim.time)}, and may land it or have landed it. "
            "Run it here too?"
        )
        actions.block(self.board, task_file, Block.ECHO, SUPERVISOR, question, options=("yes", "no"))

    def _block_if_needed(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        problem = snapshot.problems.get(task_file.id)
        if problem and task_file.record.phase in (None, Phase.QUEUED):
            actions.block(self.board, task_file, Block.BROKEN, SUPERVISOR, str(problem))
            return
        unclear = snapshot.unclear_keys(task_file)
        if unclear:
            actions.ask_about_keys(self.board, task_file, unclear)

    def _reconcile_blocked(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        question = task_file.record.question
        if question.kind is Block.BROKEN:
            self._recheck_broken(task_file, snapshot)
        elif task_file.answer:
            answers.answer(self.board, task_file, task_file.answer, PERSON, written=True)
        elif question.held_by:
            if task_file.id not in snapshot.problems and not snapshot.unclear_keys(task_file):
                self.board.move(task_file, Move.UNBLOCK, PERSON, "no key holds it now", answers.FIXED_SECTION)
        elif question.kind is Block.BUDGET and task_file.id in snapshot.resolved:
            budget = snapshot.resolved[task_file.id].budget
            if not budget or not totals(task_file.record.runs).exhausts(budget):
                answers.unblock_for_budget(self.board, task_file, PERSON, f"its budget is now {budget or 'unlimited'}")
        elif question.default is not None:
            if question.default_at <= snapshot.now:
                answers.answer_by_default(self.board, task_file)
            else:
                self.next_due = min(self.next_due, question.default_at - snapshot.now)

    def _recheck_broken(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        """Unblock an invalid task once it is fixed. If it has a different problem, say so in its file."""
        problem = snapshot.problems.get(task_file.id) or lookup.first_problem(self.board, task_file)
        reported = task_file.record.question.text or ""
        if problem is None:
            section = answers.FIXED_SECTION if task_file.question else ""
            self.board.move(task_file, Move.UNBLOCK, PERSON, section=section)
        elif not reported.startswith(problem.cause):
            actions.block(self.board, task_file, Block.BROKEN, SUPERVISOR, str(problem))

    def _reconcile_departed(self, snapshot: BoardSnapshot, now: float, skipped: set[str]) -> None:
        """Finish or cancel the started tasks whose files the user has moved to `done/` or deleted."""
        started = {folder.task_id for folder in RunFolder.all(self.board.layout)}
        missing_since = {}
        for task_id in started - snapshot.scan.task_files.keys() - skipped:
            record = self.board.record(task_id)
            if record.state in (None, State.DONE):
                continue
            task_file = self.board.get(task_id)
            since = self._missing_since.get(task_id, now)
            if task_file is None and now - since < SAVE_GRACE:
                logger.debug("%s: its file is missing; waiting in case an editor puts it back", task_id)
                missing_since[task_id] = since
            elif task_file is None:
                why = f"its file was deleted; {actions.describe_kept_work(record)}"
                self.board.move_deleted(task_id, Move.CANCEL, PERSON, why)
            elif task_file.state is State.DONE:
                with contextlib.suppress(Stale):
                    self._finish_by_hand(task_file)
        self._missing_since = missing_since
        if missing_since:
            self.next_due = min(self.next_due, _POLL)

    def _finish_by_hand(self, task_file: TaskFile) -> None:
        record = task_file.record
        why = f"marked done by hand; {actions.describe_kept_work(record)}"
        work = replace(record.work, commit="")
        landing = replace(record.landing, commit=None, branch=None)
        self.board.move(task_file, Move.FINISH, PERSON, why, record=replace(record, work=work, landing=landing))


def _was_moved_by_user(task_file: TaskFile) -> bool:
    """Whether the file is not where mdfleet last put it. Only mdfleet puts files into `doing/`."""
    if task_file.record.state is None:
        return task_file.state is State.DOING
    return task_file.state is not task_file.record.state
