"""Acting on each check that ends: landing what has passed, and blaming work once a failure is down to it."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.check import Failure
from mdfleet.checks.checker import Checker
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.executors.shell import Stopped
from mdfleet.git import pruned
from mdfleet.git.target import Target, TargetBusy
from mdfleet.landing import interrupted, trouble
from mdfleet.landing.batch_check import BatchCheck
from mdfleet.landing.blame import Blame
from mdfleet.landing.candidate import Candidate, checks_of, work_of
from mdfleet.landing.gates.hooks import HookGate
from mdfleet.landing.lander import Delivery, Lander, NotLanded
from mdfleet.landing.outcomes import Failed, FailedTwice, Outcome, Passed, Uncheckable
from mdfleet.landing.races import Races
from mdfleet.landing.rechecks import Rechecks
from mdfleet.landing.results import Results
from mdfleet.landing.slots import Slot, Slots
from mdfleet.landing.stacker import Stacker
from mdfleet.landing.tip_watch import TipWatch
from mdfleet.landing.verdicts import Verdicts
from mdfleet.landing.waiting import WaitingLine
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.ownership import PathLock
from mdfleet.model.record import TestFindings
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_TRIES_OVER_NEW_COMMITS = 5


class Settler:
    def __init__(
        self,
        board: Board,
        target: Target,
        line: WaitingLine,
        checker: Checker,
        slots: Slots,
        notices: Notices,
        should_stop: Callable[[], bool],
    ) -> None:
        self._board = board
        self._target = target
        self._line = line
        self._checker = checker
        self._slots = slots
        self._should_stop = should_stop
        self._pin = interrupted.pin_for(board.layout, target)
        self._troubles = trouble.Troubles(board, target.repo)
        self.blame = Blame(board, target, notices)
        self._hooks = HookGate(target.repo, checker, self.blame, should_stop)
        self._lander = Lander(board, target, line, Results(checker, self._hooks), notices)
        self.rechecks = Rechecks(board, self._lander, slots, notices)
        self.stacker = Stacker(board, target, checker, self._hooks)
        self.races = Races(board, target, notices)
        self.verdicts = Verdicts()
        self.watch = TipWatch(target, slots, self.verdicts, self.races, self.stacker.target_has_moved)

        self.has_met_error = False
        self._refused_by_git: dict[str, str] = {}  # holds by task id, which last until the end of this drain
        self._failed_alone: dict[str, tuple[Candidate, Failure]] = {}  # by work; each failure has yet to be confirmed
        self._unlanded: dict[tuple[object, ...], Passed] = {}  # the passes of batches that could not land, by `_key`

    def why_held(self, task_file: TaskFile) -> str | None:
        return self._refused_by_git.get(task_file.id) or self._troubles.why_held(task_file)

    def must_go_alone(self, task_file: TaskFile, resolved: ResolvedSettings) -> bool:
        likely_to_fail = task_file.id in self._troubles or self.blame.is_red(self.watch.tip)
        return likely_to_fail or self.stacker.must_go_alone(task_file, resolved)

    def check(self, batch: Sequence[Candidate]) -> None:
        """Start a batch's check. One that has passed before, and was then held up, is not run again."""
        passed = self._unlanded.get(_key(batch))
        if passed:
            self._start(batch, lambda _: passed)
        else:
            self._start(batch, BatchCheck(self._target.repo, self.blame, batch))

    def confirm(self, work: str) -> bool:
        """If this work has failed alone, start the second run of the same commit. Returns whether it has."""
        if work not in self._failed_alone:
            return False
        candidate, failure = self._failed_alone.pop(work)
        is_confirmed = self.verdicts.has_failed_twice(work, failure.check)
        self._start([candidate], BatchCheck(self._target.repo, self.blame, [candidate], failure, is_confirmed))
        self.watch.review_slots()
        return True

    def settle_one(self) -> bool:
        """Returns whether a check had ended."""
        slot = self._slots.take_ended()
        if slot is None:
            return False
        if not slot.batch:
            self.rechecks.end(slot)
            return True
        try:
            with self.on_behalf_of([candidate.task_file for candidate in slot.batch]):
                self._settle(slot)
        except Stale:
            self.stacker.shrink_below(slot.batch)
            raise
        self.watch.review_slots()
        return True

    def keep_only(self, waiting: Sequence[TaskFile], holders: Sequence[PathLock]) -> None:
        """Forget the work that has left the line, and stop the checks that it was in."""
        works = {work_of(task_file) for task_file in waiting}
        self._troubles.keep_only({task_file.id for task_file in waiting}, {holder.task for holder in holders})
        self._hooks.keep_only({task_file.record.work.commit for task_file in waiting})
        self.stacker.keep_only(works, holders, self.watch.tip)
        self.verdicts.keep_only(works)
        self.verdicts.doubt([work_of(each) for each in waiting if each.record.landing.suspect])
        self._failed_alone = {work: failed for work, failed in self._failed_alone.items() if work in works}
        for slot in self._slots.running:
            if not works.issuperset(slot.works):
                slot.cancelled.set()
                self.stacker.shrink_below(slot.batch)
        if not waiting:
            self.races.are_over()

    def tidy(self, forget_all: bool) -> None:
        """Drop the results of commits that can no longer land. No check may be running."""
        if forget_all:
            self.stacker.forget_commits()
            self.blame.forget()
            self._forget_failures()
        kept = self.stacker.commits()
        self._unlanded = {key: passed for key, passed in self._unlanded.items() if kept.issuperset(passed.findings)}
        failed = [candidate for candidate, _ in self._failed_alone.values()]
        kept |= {candidate.commit for candidate in failed}
        self._checker.forget(keep=kept, keep_passes={self.watch.tip, *(candidate.parent for candidate in failed)})

    def end_drain(self) -> None:
        self._slots.cancel_all()
        self._refused_by_git.clear()
        try:
            self.rechecks.abandon()
        finally:
            self._pin.release()

    @contextlib.contextmanager
    def on_behalf_of(self, task_files: Sequence[TaskFile]) -> Iterator[None]:
        """Catch an error that these tasks may have caused. Among several, smaller batches will find the one."""
        try:
            yield
        except Exception as error:
            if not trouble.is_one_tasks(error):
                raise
            if self._should_stop():
                raise Stopped from error
            self.has_met_error = True
            # What is remembered may name objects that are gone, or work that has landed since.
            self._line.verified.clear()
            self.stacker.forget_commits()
            self._hooks.keep_only(())
            self._failed_alone.clear()
            if len(task_files) == 1:
                self._troubles.lay_to(task_files[0], error)
            else:
                logger.debug("a batch failed", exc_info=True)
                self.stacker.shrink_below(task_files)

    def _start(self, batch: Sequence[Candidate], check: Callable[[Checker], Outcome]) -> None:
        """This fails if `git gc` has deleted any part of the batch's commits, which are then made again."""
        with self.on_behalf_of([candidate.task_file for candidate in batch]):
            self._pin_with(batch)
            pruned.secure(self._target.repo, batch[0].parent, batch[-1].commit)
            self._slots.start(batch, check)

    def _settle(self, slot: Slot) -> None:
        first = slot.batch[0]
        match slot.outcome.result():
            case Passed() as passed:
                self._after_pass(slot, passed)
            case Failed(failure):
                self._after_failure(slot, failure)
            case FailedTwice(failure, on_target):
                self._blame(first, failure, on_target)
            case Uncheckable(why):
                self._troubles.excuse(first.task_file, why)

    def _after_failure(self, slot: Slot, failure: Failure | None) -> None:
        if failure is None:
            self.verdicts.batch_failed(slot.works, cause=None)
            return
        owners = [candidate.work for candidate in slot.batch if failure.check in candidate.own_checks]
        self.verdicts.batch_failed(slot.works, failure.check, owners)
        first = slot.batch[0]
        if len(slot.batch) == 1 and failure.check in first.checks:
            self._failed_alone[first.work] = (first, failure)

    def _blame(self, candidate: Candidate, failure: Failure, on_target: Failure | None) -> None:
        task_file, resolved = candidate.task_file, candidate.resolved
        if on_target is None:
            actions.apply(self._board, task_file, self.blame.send_back(candidate, failure), SUPERVISOR)
            self.verdicts.blamed(candidate.work)
            return
        self._forget_failures()
        self.watch.look()
        if not self.blame.may_be_mended(candidate.parent, self.watch.tip):
            parked = self.blame.wait_for_fix(task_file, resolved, candidate.parent, on_target)
            actions.apply(self._board, task_file, parked, SUPERVISOR)

    def _after_pass(self, slot: Slot, passed: Passed) -> None:
        batch = slot.batch
        findings = [passed.findings[candidate.commit] for candidate in batch]
        self.verdicts.batch_passed(slot.works)
        self._unlanded[_key(batch)] = passed
        if findings[0].old_tests_pass is False:  # Any batch that it joined would fail the old tests too.
            self.stacker.keep_alone(batch)

        outcome: Delivery | NotLanded = NotLanded.TARGET_MOVED
        if batch[0].can_land_on(self.watch.tip):
            # This changes the tasks' records. A second try, after a lost race, must not take that for an edit.
            batch = self._lander.with_evidence(batch, batch[-1].commit, findings)
            outcome = self._land(batch, batch[-1].commit)
        elif not slot.is_overtaken:
            return  # Another batch has landed first. This work goes into the next one.
        if isinstance(outcome, Delivery):
            self._lander.finish(outcome)
        elif outcome is NotLanded.TARGET_MOVED and batch[0].moves_target:
            self._after_lost_race(batch, findings)

    def _after_lost_race(self, batch: Sequence[Candidate], findings: Sequence[TestFindings]) -> None:
        """Land over the new commits if `recheck` allows it. Yet another commit may come first, so this tries again."""
        checked = batch[-1].commit
        for _ in range(_TRIES_OVER_NEW_COMMITS):
            restacked = self._restack_over_new_commits(batch)
            if not restacked:
                break
            self._pin_with(restacked)
            restacked = self._lander.with_evidence(restacked, checked, findings)
            outcome = self._land(restacked, checked)
            if isinstance(outcome, Delivery):
                self.rechecks.start(restacked, outcome)
            if outcome is not NotLanded.TARGET_MOVED:
                return
            batch = [replace(old, task_file=new.task_file) for old, new in zip(batch, restacked, strict=True)]
        self.races.lost(batch, self.watch.tip)

    def _restack_over_new_commits(self, batch: Sequence[Candidate]) -> Sequence[Candidate]:
        """The same work on the target's new tip, or nothing if it needs a new check."""
        self.watch.look()
        overlapping = self.races.overlapping(batch, self.watch.tip)
        if overlapping is None:
            return []
        if overlapping:
            self.stacker.keep_alone(overlapping)  # The others can then land without it.
            return []
        return self.stacker.restack(batch, self.watch.tip, self._slots.idle_checker())

    def _land(self, batch: Sequence[Candidate], checked: str) -> Delivery | NotLanded:
        try:
            outcome = self._lander.land(batch, checked)
        except TargetBusy as held:
            outcome = NotLanded.MUST_GO_APART  # The task that is in the user's way must delay no other.
            if len(batch) == 1:
                self._refused_by_git[batch[0].task_file.id] = words.one_line(str(held), 800)
        if outcome is NotLanded.MUST_GO_APART:
            self.stacker.keep_apart_for_now(batch)
        if isinstance(outcome, Delivery) and outcome.has_moved_target:
            self._after_landing(batch)
        if isinstance(outcome, Delivery) and not self._slots.running and not self._failed_alone:
            self._pin.release()  # After a crash, only an unfinished task would lead the next supervisor to it.
        return outcome

    def _after_landing(self, batch: Sequence[Candidate]) -> None:
        self.verdicts.landed([candidate.work for candidate in batch])
        self.blame.target_is_green()
        self.rechecks.clear_warnings(batch)
        self.races.are_over()
        self.stacker.grow_after(batch)
        self.watch.landed(batch)

    def _forget_failures(self) -> None:
        self.verdicts.forget_failures()
        self._failed_alone.clear()

    def _pin_with(self, batch: Sequence[Candidate]) -> None:
        tops = [slot.batch[-1] for slot in self._slots.running if slot.batch]
        tops += [candidate for candidate, _ in self._failed_alone.values()]
        # A `git gc` that was running already may have deleted one of those, which is not this batch's fault.
        commits = [top.commit for top in tops if self._target.repo.resolve(f"{top.commit}^{{commit}}")]
        self._pin.hold([*commits, batch[-1].commit])


def _key(batch: Sequence[Candidate]) -> tuple[object, ...]:
    return batch[0].parent, batch[-1].commit, *checks_of(batch)
