"""The merge queue of one target branch. The branch only ever moves to a commit that has passed its checks here.

All waiting work is stacked and its top is checked. If that fails, the stack is bisected: each green part lands as it is
found, and the first red commit is the culprit.
"""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.checker import Check, Checker, Failure
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import BadInput, Killed, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import ref_name
from mdfleet.git.target import Held, Target
from mdfleet.landing import batch, bisect, evidence
from mdfleet.landing.already_landed import AlreadyLanded
from mdfleet.landing.batch import Batch, Candidate
from mdfleet.landing.gates.hooks import HookGate, Refusal
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.ownership import PathLock, landing_blockers
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.verbs import Verb
from mdfleet.runs import policy
from mdfleet.store import actions, red_target
from mdfleet.store.board import Board, Stale
from mdfleet.store.notices import Notices
from mdfleet.store.reader import TaskFile

# A red target is checked again after this long even if it has not moved: the cause may have been outside it.
RED_FOR = 600.0
_RELEASES_AT_ONCE = 8
_PROVE = "`mdfleet doctor` puts that to the test."
TARGET_IS_RED = "the check already fails on the target; it lands once that is mended"


class MergeQueue:
    def __init__(self, board: Board, repo: str, branch: str, notices: Notices, should_stop: Callable[[], bool]) -> None:
        self.board, self._notices, self._should_stop = board, notices, should_stop
        self._pool = pool_of(board.layout, repo)
        self._target = Target(self._pool, branch)
        self._checker = Checker(board, repo, branch, should_stop)
        self._hook_gate = HookGate(self._pool.repo, self._checker, should_stop)
        self._place = (repo, branch)
        self.holds: dict[str, str] = {}  # why a task that is handed in has not landed
        self._vetted: set[str] = set()  # work that is known to exist, and not to have landed
        self._resolving: dict[str, set[str]] = {}  # see `Batch`
        self._refused: dict[str, str] = {}  # what git said, for the rest of this drain
        self._height = math.inf  # of the next stack: lower after an edit, so that steady edits cannot spoil them all
        # What is known about one tip, under one set of settings.
        self._known_for: object = None
        self._known_until = 0.0
        self._made: dict[tuple[str, str, str], str] = {}
        self._red: dict[Check, Failure] = {}  # how the target itself fails
        self._alone: set[str] = set()
        self._landed = AlreadyLanded(self._pool.repo, "")

    def drain(self) -> None:
        """Land all that can land now."""
        progress, self._refused = True, {}
        while progress and not self._should_stop():
            holds: dict[str, str] = {}
            with contextlib.suppress(Stale):
                progress = self._round(holds)
            self.holds = holds

    def _round(self, holds: dict[str, str]) -> bool:
        holders = self.board.holders()
        waiting = self._waiting(holders)
        works = {task_file.record.work.commit for task_file in waiting}
        self._vetted &= works
        self._hook_gate.keep_only(works)
        self._resolving = {h.task: self._resolving[h.task] for h in holders if h.task in self._resolving}
        try:
            self._target.recover()
            tip = self._target.tip()
            self._refresh(tip)
            ready = [
                (task_file, resolved) for task_file in waiting if (resolved := self._admit(task_file, holders, holds))
            ]
            batch = Batch(self.board, self._target, tip, self._made, self._resolving, self._hook_gate)
            batch.build(
                ready,
                lambda task_file: task_file.record.landing.suspect or bool(self._red) or task_file.id in self._alone,
                self._height,
            )
            holds |= batch.holds
            if batch.refusal:
                self._refuse(batch.refusal)
                return True
            if batch.candidates:
                self.holds = dict(holds)
                self._land(batch.candidates)
            return bool(batch.candidates) or batch.refused
        except (Stale, Killed):
            raise
        except MdfleetError as error:
            self._vetted.clear()
            holds |= {task_file.id: words.one_line(str(error), 400) for task_file in waiting}
            return False

    def _refresh(self, tip: str) -> None:
        basis = (tip, load_config(self.board.layout).settings)
        if basis != self._known_for or (self._red and time.time() >= self._known_until):
            self._known_for, self._made, self._red, self._alone = basis, {}, {}, set()
            self._landed = AlreadyLanded(self._pool.repo, tip)
            self._checker.forget(keep=tip)

    def _waiting(self, holders: Sequence[PathLock]) -> list[TaskFile]:
        entries = (self.board.get(holder.task) for holder in holders if holder.phase is Phase.LANDING)
        mine = [
            e
            for e in entries
            if e and e.state is State.DOING and (e.record.claim.repo, e.record.claim.target) == self._place
        ]
        return sorted(mine, key=lambda task_file: task_file.record.work.handed_in)

    def _admit(
        self, task_file: TaskFile, holders: Sequence[PathLock], holds: dict[str, str]
    ) -> ResolvedSettings | None:
        """The task's terms, if it may be stacked now."""
        board, record = self.board, task_file.record
        if task_file.id in self._refused:
            holds[task_file.id] = self._refused[task_file.id]
            return None
        if task_file.writing or task_file.empty or len(board.copies(task_file.id)) > 1:
            holds[task_file.id] = "its file is being edited"
            return None
        if record.work.commit not in self._vetted and not self._vet(task_file):
            return None
        if broken := load_config(board.layout).broken_for(task_file.task):
            holds[task_file.id] = f"{broken} cannot be read; it lands once that file is mended"
            return None
        resolved = self._resolved(task_file)
        if resolved is None or _edited(task_file):
            move = Move.RETURN if record.claim.person else Move.HAND_BACK
            board.move(task_file, move, SUPERVISOR, "the task was edited after the work began")
            return None
        return None if landing_blockers(PathLock.of(task_file.id, record), holders) else resolved

    def _resolved(self, task_file: TaskFile) -> ResolvedSettings | None:
        try:
            return None if task_file.error else load_config(self.board.layout).resolve(task_file.task)
        except BadInput:
            return None

    def _vet(self, task_file: TaskFile) -> bool:
        """Whether there is work still to land. There is none if it landed just before a crash."""
        record, repo = task_file.record, self._pool.repo
        if not repo.resolve(f"{record.work.commit}^{{commit}}"):
            why = "the work that was handed in is gone from the repository"
            self.board.move(task_file, Move.RETURN if record.claim.person else Move.HAND_BACK, SUPERVISOR, why)
        elif landed := self._landed.commit_of(task_file):
            paths = [change.path for change in repo.changes(f"{landed}^", landed)]
            results = [
                evidence.result(check, None, False)
                for check in [record.claim.queue_check, *record.claim.checks]
                if check
            ]
            self._finish(task_file, landed, None, paths, results)
        else:
            self._vetted.add(record.work.commit)
        return record.work.commit in self._vetted

    def _land(self, candidates: Sequence[Candidate]) -> None:
        def passes(part: Sequence[Candidate], later: Iterable[Sequence[Candidate]]) -> bool:
            likely = ((other[-1].commit, _checks(other)) for other in later)
            return self._checker.once(part[-1].commit, _checks(part), likely) is None

        with self._checker.looking_ahead():
            last = bisect.narrow(candidates, passes, self._advance)
        if last is None:
            return
        if failure := self._checker.surely(last.commit, last.checks):
            self._blame(last, failure)
        elif not last.paths:
            self._unchanged([last])
            self._finish(last.task_file, None, None, [], self._results(last, last.commit))
        elif last.needs_review:
            details = evidence.review(
                self._pool.repo, last.task_file, last.parent, last.commit, self._results(last, last.commit)
            )
            question = f"Land this on {self._target.branch}? {words.one_line(last.task_file.record.work.summary, 300)}"
            actions.block(self.board, last.task_file, Block.REVIEW, SUPERVISOR, question, *details, options=("yes",))
        elif last.resolved.land == "branch":
            self._leave_branch(last)
        else:
            self._advance([last])

    def _advance(self, part: Sequence[Candidate]) -> bool:
        self._unchanged(part)
        for warning in self._warnings(part[-1]):
            self._notices.warn(warning)
        self._vetted -= {candidate.task_file.record.work.commit for candidate in part}
        try:
            if not self._target.advance(part[0].parent, part[-1].commit):
                return False
        except Held as held:
            # Find out whom it concerns, so that it delays nobody else.
            self._alone.update(candidate.task_file.id for candidate in part)
            if len(part) == 1:
                self._refused[part[0].task_file.id] = words.one_line(str(held), 400)
            return False
        self._height = self._height * 2 if len(part) >= self._height else math.inf
        self._notices.clear(("red", self._place))
        with ThreadPoolExecutor(_RELEASES_AT_ONCE) as threads:
            list(threads.map(self._release, (candidate.task_file for candidate in part)))
        with self.board.locked():  # once: queueing for it behind every run, task by task, would let work pile up
            for landed in part:
                self._record(
                    landed.task_file, landed.commit, None, landed.paths, self._results(landed, part[-1].commit)
                )
        return True

    def _unchanged(self, part: Sequence[Candidate]) -> None:
        """Checks take time, in which a task may have been edited, paused or cancelled, or lost a file to its owner."""
        with self.board.locked():
            holders = self.board.holders()
            for candidate in part:
                task_file = candidate.task_file
                found = [(copy.path, copy.digest, copy.record) for copy in self.board.copies(task_file.id)]
                overtaken = landing_blockers(PathLock.of(task_file.id, task_file.record), holders)
                if (
                    overtaken
                    or self._lacks_a_check(candidate)
                    or found != [(task_file.path, task_file.digest, task_file.record)]
                ):
                    self._height = max(len(part) // 2, 1)
                    raise Stale(task_file.id)

    def _lacks_a_check(self, candidate: Candidate) -> bool:
        """Whether the settings or its lane have asked for one since it was stacked, or can no longer be read."""
        task_file, resolved = candidate.task_file, self._resolved(candidate.task_file)
        if resolved is None or load_config(self.board.layout).broken_for(task_file.task):
            return True
        return not set(batch.all_checks(task_file, resolved)) <= set(batch.all_checks(task_file, candidate.resolved))

    def _leave_branch(self, candidate: Candidate) -> None:
        self._unchanged([candidate])
        repo, task_file = self._pool.repo, candidate.task_file
        branch = f"mdfleet/{ref_name(task_file.id)}"
        if old := repo.resolve(f"refs/heads/{branch}"):
            repo.set_ref(f"{task_file.record.claim.ref}-{old[:8]}", old)
        made = repo.git.attempt("branch", "--force", "--no-track", branch, candidate.commit)
        if made.code:
            actions.block(
                self.board,
                task_file,
                Block.LANDING,
                SUPERVISOR,
                f"The branch {branch} could not be made.",
                markdown.code(made.err),
            )
        else:
            self._finish(
                task_file, candidate.commit, branch, candidate.paths, self._results(candidate, candidate.commit)
            )

    def _blame(self, candidate: Candidate, failure: Failure) -> None:
        task_file = candidate.task_file
        if on_target := self._fails_without(candidate, failure):
            self._await_mending(task_file, candidate.resolved, candidate.parent, on_target)
            return
        what = f"{failure.subject} {failure.ended} on this work, on top of {self._target.branch}."
        output = markdown.code(words.tail(failure.ended.tail))
        record = replace(
            policy.needing_rebase(task_file.record), landing=replace(task_file.record.landing, suspect=True)
        )
        actions.apply(self.board, task_file, policy.fail_attempt(record, candidate.resolved, what, output), SUPERVISOR)

    def _refuse(self, refusal: Refusal) -> None:
        """A hook may run the tests and needs `setup`, so it is no fault of the work if those fail without it too."""
        task_file, resolved, tip = refusal.task_file, refusal.resolved, refusal.parent
        checks = [check for check in batch.queue_checks(task_file, resolved) if not check.scope]
        if refusal.refused.by == "setup":
            checks = [Check.of_task("true", task_file.id)]  # `setup` runs before any check
        on_target = None if refusal.refused.by == "commit-msg" else self._checker.surely(tip, checks)
        if on_target and self._checker.once(self._pool.repo.scratch_commit(refusal.tree, [tip], task_file.id), checks):
            self._await_mending(task_file, resolved, tip, on_target)
        else:
            actions.apply(self.board, task_file, refusal.setback(), SUPERVISOR)

    def _fails_without(self, candidate: Candidate, failure: Failure) -> Failure | None:
        """The target's own failure, if it excuses this one. A task's own check is expected to fail without it."""
        check = failure.check
        general = check in candidate.queue_checks and not check.scope
        if not (general or failure.in_setup):
            return None
        on_target = self._red.get(check) or self._checker.surely(candidate.parent, [check])
        return on_target if on_target and (general or on_target.in_setup) else None

    def _await_mending(self, task_file: TaskFile, resolved: ResolvedSettings, tip: str, failure: Failure) -> None:
        board, settings = self.board, resolved.settings
        if not failure.in_setup and failure.check.command != settings.check:
            old = markdown.inline(failure.check.command)
            question = (
                f"The queue's check has changed since this task started. The old one, {old}, fails. Use the new one?"
            )
            actions.block(board, task_file, Block.LANDING, SUPERVISOR, question)
            return
        if not self._red:  # one time for all, so that they are tried again as one stack: together they may mend it
            self._known_until = time.time() + RED_FOR
        self._red[failure.check] = failure
        branch = self._target.branch
        told = f"{failure.subject} already fails on {branch}, so no task is blamed. Work waits until that is mended."
        if self._notices.set(("red", self._place), told, words.tail(failure.ended.tail, 1500)):
            board.note("", Verb.HELD, SUPERVISOR, f"{branch} is red at {tip[:10]}")
        red = red_target.Red(TARGET_IS_RED, tip, red_target.conditions(settings), self._known_until, os.getpid())
        with board.locked():
            red_target.remember(board.layout, task_file.record.work.commit, red, time.time())
            board.move(
                task_file,
                Move.PARK,
                SUPERVISOR,
                TARGET_IS_RED,
                record=replace(task_file.record, landing=replace(task_file.record.landing, ready=True)),
            )

    def _results(self, candidate: Candidate, checked: str) -> list[str]:
        """How the candidate's checks went on the commit `checked`, which holds it."""
        passed, failed = self._checker.passed, self._checker.failed
        lines = [
            evidence.result(check.command, passed[checked, check].seconds, flaky=failed[checked, check] > 0)
            for check in candidate.checks
        ]
        if candidate.paths and not lines:
            lines.append(evidence.NO_CHECK)
        return [*lines, *candidate.remarks, *(f"- Warning: {warning}" for warning in self._warnings(candidate))]

    def _warnings(self, candidate: Candidate) -> list[str]:
        """Why its landing may prove less than it seems to."""
        found = []
        if candidate.checks:
            found += [f"the check may not have read the commit: {leak}. {_PROVE}" for leak in self._checker.leaks]
        if candidate.paths and candidate.resolved.settings.hooks is None and self._hook_gate.warning:
            found.append(f"{self._hook_gate.warning}. Set `hooks` to true or false.")
        return found

    def _finish(
        self, task_file: TaskFile, commit: str | None, branch: str | None, paths: Sequence[str], results: Sequence[str]
    ) -> None:
        self._release(task_file)
        self._record(task_file, commit, branch, paths, results)

    def _release(self, task_file: TaskFile) -> None:
        """Before the task is done, so that one that waits on it finds the worktree free."""
        with contextlib.suppress(MdfleetError):  # the janitor tries again
            if task_file.record.claim.worktree:
                self._pool.release(task_file.record.claim.ref, accounted_for=task_file.record.work.commit)
            else:  # a revert that needed no agent
                self._pool.repo.delete_ref(task_file.record.claim.ref)

    def _record(
        self, task_file: TaskFile, commit: str | None, branch: str | None, paths: Sequence[str], results: Sequence[str]
    ) -> None:
        board, record = self.board, task_file.record
        where = branch or record.claim.target
        why = f"landed as {commit[:10]} on {where}" if commit else "it changed no file"
        settings = load_config(board.layout).settings.for_repo(record.claim.repo)
        hook = commit and settings.after_land

        def landed(record: Record) -> Record:
            landing = replace(
                record.landing, commit=commit, branch=branch, after_land_due=time.time() if hook else None
            )
            return replace(record, landing=landing, claim=replace(record.claim, taken=()))

        with board.locked():
            if commit and task_file.task.reverts:
                _mark_undone(board, task_file.task.reverts, task_file.id)
            if current := board.get(task_file.id):
                notes = evidence.reminders(record, settings, paths)
                notes += [evidence.TOO_LATE] if _edited(current) else []
                section = evidence.section(record, commit, where, paths, results, notes)
                board.move(current, Move.FINISH, SUPERVISOR, why, section, landed(current.record))
            else:  # deleted in the instant before the target moved
                board.move_deleted(task_file.id, Move.FINISH, SUPERVISOR, why, landed(record))


def _edited(task_file: TaskFile) -> bool:
    """Whether the task says more, or other, than its work answers."""
    return markdown.fingerprint(task_file.text()) != task_file.record.work.instructions


def _mark_undone(board: Board, task_id: str, by: str) -> None:
    _set_undone_by(board, task_id, Verb.UNDONE, by, by)
    undone = board.get(task_id)
    if undone and undone.task.reverts:
        _set_undone_by(board, undone.task.reverts, Verb.RESTORED, by, None)


def _set_undone_by(board: Board, task_id: str, verb: Verb, by: str, undone_by: str | None) -> None:
    record = board.record(task_id)
    landing = replace(record.landing, undone_by=undone_by)
    board.note(task_id, verb, SUPERVISOR, f"by {by}", replace(record, landing=landing))


def _checks(part: Sequence[Candidate]) -> list[Check]:
    """Each task's own first: they are narrower, and fail sooner."""
    own = [check for candidate in part for check in candidate.own_checks]
    return own + [check for candidate in part for check in candidate.queue_checks]
