"""The merge queue of one target branch. The branch only ever moves to a commit that has passed its checks here.

All waiting work is put into one batch, and the top of the batch is checked.
If that fails, the batch is bisected: each green part lands as it is found, and the first red commit is blamed.
An error is laid to one task in the same way, unless it is everyone's trouble; see `trouble.py`.
"""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.checker import Checker
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.executors.shell import Stopped
from mdfleet.git import pruned
from mdfleet.git.pools import pool_of
from mdfleet.git.target import Target, TargetBusy
from mdfleet.landing import approval, bisect, interrupted, trouble
from mdfleet.landing.already_landed import AlreadyLanded
from mdfleet.landing.batch import Batch, CommitCache
from mdfleet.landing.blame import Blame
from mdfleet.landing.candidate import Candidate, checks_of
from mdfleet.landing.conflict_turns import ConflictTurns
from mdfleet.landing.examiner import Examiner
from mdfleet.landing.finish import LandedWork, finish_tasks
from mdfleet.landing.gates.hooks import HookGate
from mdfleet.landing.gates.protocol import Hold
from mdfleet.landing.gates.registry import gates_for_batch
from mdfleet.landing.results import Results
from mdfleet.landing.strategies.protocol import Landed
from mdfleet.landing.strategies.registry import strategy_for
from mdfleet.landing.waiting import WaitingLine
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.ownership import PathLock
from mdfleet.model.transition import Transition
from mdfleet.store import actions, landing_marks
from mdfleet.store.board import Board, Stale
from mdfleet.store.merge_progress import Place
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 0.5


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
        self._on_progress = on_progress
        self._board = board
        self._notices = notices
        self._should_stop = should_stop
        self._target = Target(pool_of(board.layout, repo), branch)
        self._checker = Checker(board, repo, branch, should_stop)
        self._line = WaitingLine(board, repo, branch)
        self._blame = Blame(board, self._target, self._checker, notices)
        self._hooks = HookGate(self._target.repo, self._checker, self._blame, should_stop)
        self._results = Results(self._checker, self._hooks)
        self._examiner = Examiner(self._checker, self._target.repo)
        self._turns = ConflictTurns(board)
        self._troubles = trouble.Troubles(board, self._target.repo)
        self._pin = interrupted.pin_for(board.layout, self._target)

        self.holds: dict[str, str] = {}  # why a task that is handed in has not landed, by its id
        self.places: dict[str, Place] = {}  # by the task's id; it is replaced whole, and `on_progress` is then called
        self._refused_by_git: dict[str, str] = {}  # such holds that last until the end of this drain
        self._has_failed = False  # whether this batch has met an error
        self._largest_batch = math.inf  # lowered after an edit or an error, so that one task cannot spoil every batch

        # These are valid for one tip of the target and one version of the settings.
        self._valid_for: object = None
        self._commits: CommitCache = {}
        self._land_alone: set[str] = set()
        self._already_landed = AlreadyLanded(self._target.repo, "")

    def waits_its_turn(self, task_id: str) -> bool:
        """Whether the task is held only until another has landed, which takes nothing from the user."""
        return self.holds.get(task_id) == self._turns.waits.get(task_id)

    def drain(self) -> None:
        """Land everything that can land now."""
        self._refused_by_git = {}
        ever_held = set(self.holds)
        progress = True
        while progress and not self._should_stop():
            holds: dict[str, str] = {}
            self._has_failed = False
            with contextlib.suppress(Stale):  # a task has changed, so start again with a new batch
                progress = self._land_one_batch(holds)
            if self._has_failed:
                time.sleep(_PAUSE_AFTER_ERROR)
            # A new hold gets a second look, since a single failure of git may have caused it.
            progress = progress or self._has_failed or not ever_held.issuperset(holds)
            ever_held.update(holds)
            self.holds = holds

    def _land_one_batch(self, holds: dict[str, str]) -> bool:
        """Returns whether there may be more to do. Why each task waits is added to `holds`."""
        holders = self._board.holders()
        waiting = self._line.tasks(holders)
        self._hooks.start_batch({task_file.record.work.commit for task_file in waiting})
        self._turns.keep_only(holders)
        self._troubles.keep_only({task_file.id for task_file in waiting}, {holder.task for holder in holders})
        try:
            interrupted.repair_checkout(self._board, self._target, self._notices)
            tip = self._target.tip()
            self._forget_if_outdated(tip)
            batch = self._build_batch(tip, self._admit(waiting, holders, holds))
            holds |= batch.holds
            if not batch.candidates:
                return batch.rejected_any
            self.holds = dict(holds)  # the checks may take long
            with self._shown_as_checking(batch.candidates):
                self._check_and_land(batch.candidates)
            return True
        except (Stale, ProcessKilled):
            raise
        except MdfleetError as error:  # this is no one task's trouble
            logger.debug("nothing can land on %s", self._target.branch, exc_info=True)
            self._line.verified.clear()
            holds |= {task_file.id: words.one_line(str(error), 400) for task_file in waiting}
            return False

    @contextlib.contextmanager
    def _shown_as_checking(self, candidates: Sequence[Candidate]) -> Iterator[None]:
        ids = [candidate.task_file.id for candidate in candidates]
        now = time.time()
        self.places = {each: Place(number, len(ids), now, len(ids) - 1) for number, each in enumerate(ids, start=1)}
        self._on_progress()
        try:
            yield
        finally:
            self.places = {}
            self._on_progress()

    @contextlib.contextmanager
    def _on_behalf_of(self, task_files: Sequence[TaskFile]) -> Iterator[None]:
        """Catch an error that these tasks may have caused. Among several, smaller batches will find the one."""
        try:
            yield
        except Exception as error:
            if not trouble.is_one_tasks(error):
                raise
            if self._should_stop():
                raise Stopped from error
            self._has_failed = True
            # What is remembered may name objects that are gone, or work that has landed since.
            self._line.verified.clear()
            self._commits.clear()
            self._examiner.forget()
            self._hooks.start_batch(waiting_work=())
            if len(task_files) == 1:
                self._troubles.lay_to(task_files[0], error)
            else:
                logger.debug("a batch failed", exc_info=True)
                self._largest_batch = len(task_files) // 2

    def _forget_if_outdated(self, tip: str) -> None:
        current = (tip, load_config(self._board.layout).settings)
        if current == self._valid_for and not self._blame.is_outdated:
            return
        self._valid_for = current
        self._commits = {}
        self._land_alone = set()
        self._already_landed = AlreadyLanded(self._target.repo, tip)
        self._blame.forget()
        self._examiner.forget()
        self._checker.forget(keep=tip)

    def _admit(
        self, waiting: Sequence[TaskFile], holders: Sequence[PathLock], holds: dict[str, str]
    ) -> list[tuple[TaskFile, ResolvedSettings]]:
        admitted = []
        for task_file in waiting:
            why = self._refused_by_git.get(task_file.id) or self._troubles.why_held(task_file)
            if why:
                holds[task_file.id] = why
                continue
            with self._on_behalf_of([task_file]):
                answer = self._line.admit(task_file, holders, self._already_landed)
                if not isinstance(answer, Hold):
                    admitted.append((task_file, answer))
                elif answer.why:
                    holds[task_file.id] = answer.why
        return admitted

    def _build_batch(self, tip: str, admitted: Sequence[tuple[TaskFile, ResolvedSettings]]) -> Batch:
        gates = gates_for_batch(self._target, self._hooks)
        batch = Batch(self._board, self._target, tip, gates, self._turns, self._commits)
        for task_file, resolved in admitted:
            with self._on_behalf_of([task_file]):
                alone = self._must_go_alone(task_file, resolved)
                if alone and batch.candidates:
                    continue
                added = batch.add(task_file, resolved)
                if added and (alone or not added.paths or len(batch.candidates) >= self._largest_batch):
                    break
        return batch

    def _must_go_alone(self, task_file: TaskFile, resolved: ResolvedSettings) -> bool:
        record = task_file.record
        likely_to_fail = record.landing.suspect or task_file.id in self._troubles or self._blame.target_is_red
        if likely_to_fail or task_file.id in self._land_alone or self._examiner.must_go_alone(task_file, resolved):
            return True
        paths = [change.path for change in self._target.repo.changes(f"{record.work.commit}^", record.work.commit)]
        return not strategy_for(record, resolved, paths).moves_target

    def _check_and_land(self, candidates: Sequence[Candidate]) -> None:
        logger.debug("checking a batch of %s", [candidate.task_file.id for candidate in candidates])
        task_files = [candidate.task_file for candidate in candidates]
        with self._on_behalf_of(task_files), self._pin.holding(candidates[-1].commit):
            with self._checker.speculating():
                last = bisect.narrow(candidates, self._passes, self._land)
            if last is None:
                return
            try:
                failure = self._checker.confirmed_failure(last.commit, last.checks)
            except Exception as error:
                why = self._why_no_check_can_run(last, error)
                if not why:
                    raise
                self._troubles.excuse(last.task_file, why)
                return
            if failure:
                actions.apply(self._board, last.task_file, self._blame.after_failure(last, failure), SUPERVISOR)
            elif last.paths:
                self._land([last])
            else:
                results = self._results.lines(last, last.commit)
                with self._marked_as_landing([last]):
                    finish_tasks(self._board, [LandedWork(last.task_file, None, [], results)])

    def _why_no_check_can_run(self, candidate: Candidate, error: Exception) -> str | None:
        """After an error in running a check, rebuild its worktree, and see whether one can run without this work."""
        if not trouble.is_one_tasks(error):
            return None
        try:
            self._checker.start_afresh(candidate.parent, candidate.task_file.id)
        except Exception as cause:
            if not trouble.is_one_tasks(cause):
                raise
            return f"no check can be run, even on {self._target.branch}: {trouble.explain(cause)}"
        return None

    def _passes(self, part: Sequence[Candidate], later: Iterable[Sequence[Candidate]]) -> bool:
        likely = ((other[-1].commit, checks_of(other)) for other in later)
        if self._checker.first_failure(part[-1].commit, checks_of(part), likely):
            return False
        return self._examiner.passes(part)

    def _land(self, part: Sequence[Candidate]) -> bool:
        """Hand commits that have passed to their strategy. Returns whether they landed."""
        part = self._with_findings(part)
        pruned.secure(self._target.repo, part[0].parent, part[-1].commit)
        with self._marked_as_landing(part):
            self._line.verified -= {candidate.task_file.record.work.commit for candidate in part}
            outcome = self._run_strategy(part)
            if outcome is None:
                return False
            remarks = []
            if outcome.warning:
                self._notices.warn(outcome.warning)
                remarks.append(f"- Warning: {words.one_line(outcome.warning, 600)}")
            landed = []
            for each in part:
                results = self._results.lines(each, part[-1].commit) + remarks
                landed.append(LandedWork(each.task_file, each.commit, each.paths, results, outcome.branch))
            finish_tasks(self._board, landed)
        return True

    def _with_findings(self, part: Sequence[Candidate]) -> list[Candidate]:
        """Save the test evidence in the tasks' records, so that a crash after the landing cannot lose it."""
        findings = self._examiner.findings(part)
        updated = []
        for candidate, tests in zip(part, findings, strict=True):
            task_file = candidate.task_file
            if tests != task_file.record.tests:
                with self._board.locked():
                    self._require_unchanged([candidate])
                    record = approval.with_findings(task_file.record, candidate.resolved, tests)
                    task_file = replace(task_file, record=record)
                    self._board.save_record(task_file.id, task_file.record)
            updated.append(replace(candidate, task_file=task_file))
        return updated

    def _run_strategy(self, part: Sequence[Candidate]) -> Landed | None:
        # A hook or a rename on the target may have brought a commit under `hold` since its batch was formed.
        strategies = [strategy_for(each.task_file.record, each.resolved, each.paths) for each in part]
        if len(part) > 1 and not all(strategy.moves_target for strategy in strategies):
            self._land_alone.update(candidate.task_file.id for candidate in part)
            return None
        top, strategy = part[-1], strategies[-1]
        try:
            outcome = strategy.land(self._target, part, self._results.lines(top, top.commit))
        except TargetBusy as held:
            # Try them one by one, so that the task which is in the user's way delays no other.
            self._land_alone.update(candidate.task_file.id for candidate in part)
            if len(part) == 1:
                self._refused_by_git[top.task_file.id] = words.one_line(str(held), 400)
            return None
        if isinstance(outcome, Transition):
            actions.apply(self._board, top.task_file, outcome, SUPERVISOR)
            return None
        if outcome and strategy.moves_target:
            self._after_target_moved(part)
        return outcome

    def _after_target_moved(self, part: Sequence[Candidate]) -> None:
        self._blame.target_is_green()
        for warning in self._results.warnings(part[-1]):
            self._notices.warn(warning)
        if len(part) >= self._largest_batch:
            self._largest_batch *= 2
        else:
            self._largest_batch = math.inf

    @contextlib.contextmanager
    def _marked_as_landing(self, part: Sequence[Candidate]) -> Iterator[None]:
        """This is the last moment at which a change to a task keeps its work from landing."""
        with contextlib.ExitStack() as marks:
            with self._board.locked():
                self._require_unchanged(part)
                for candidate in part:
                    marks.callback(landing_marks.remove, self._board.layout, candidate.task_file.id)
                    landing_marks.add(self._board.layout, candidate.task_file)
            yield

    def _require_unchanged(self, part: Sequence[Candidate]) -> None:
        changed = self._line.first_changed(part)
        if changed:
            self._largest_batch = max(len(part) // 2, 1)
            raise Stale(changed)
