"""The tasks that have been handed in for one target, and which of them may go into the next batch."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.checks.check import all_checks
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.pools import pool_of
from mdfleet.landing import finish
from mdfleet.landing.already_landed import AlreadyLanded
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.gates.protocol import Hold
from mdfleet.landing.resolution import resolve_for_landing
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.ownership import PathLock, landing_blockers
from mdfleet.model.states import Phase, State
from mdfleet.runs import policy
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


class WaitingLine:
    def __init__(self, board: Board, repo: str, branch: str) -> None:
        self._board = board
        self._repo_path = repo
        self._repo = pool_of(board.layout, repo).repo
        self._branch = branch
        self.verified: set[str] = set()  # the work that is known to exist, and not to have landed

    def tasks(self, holders: Sequence[PathLock]) -> list[TaskFile]:
        """Return the tasks that wait to land on this branch, in the order in which they were handed in."""
        found = []
        for holder in holders:
            if holder.phase is not Phase.LANDING or holder.repo != self._repo_path:
                continue
            task_file = self._board.get(holder.task)
            if task_file and task_file.state is State.DOING and task_file.record.claim.target == self._branch:
                found.append(task_file)
        self.verified &= {task_file.record.work.commit for task_file in found}
        return sorted(found, key=lambda task_file: task_file.record.work.handed_in)

    def admit(self, task_file: TaskFile, holders: Sequence[PathLock], landed: AlreadyLanded) -> ResolvedSettings | Hold:
        """The task's settings if it may go into a batch now. A task that has no place in the line is moved on."""
        layout = self._board.layout
        if task_file.writing or task_file.empty or len(self._board.copies(task_file.id)) > 1:
            return Hold("its file is being edited")
        if not self._has_work_to_land(task_file, landed):
            return Hold()
        broken = load_config(layout).broken_file_for(task_file.task)
        if broken:
            return Hold(f"{broken} cannot be read; it lands once that file is fixed")
        resolved = resolve_for_landing(layout, task_file)
        if resolved is None or finish.was_edited(task_file):
            self._send_back(task_file, "the task was edited after the work began")
            return Hold()
        if landing_blockers(PathLock.of(task_file.id, task_file.record), holders):
            return Hold()
        return resolved

    def first_changed(self, candidates: Sequence[Candidate]) -> str | None:
        """The id of a task that changed while its checks ran, so that its commit must not land."""
        with self._board.locked():
            holders = self._board.holders()
            for candidate in candidates:
                task_file = candidate.task_file
                lost_a_file = landing_blockers(PathLock.of(task_file.id, task_file.record), holders)
                if lost_a_file or self._has_new_condition(candidate) or not self._is_untouched(task_file):
                    return task_file.id
        return None

    def _is_untouched(self, task_file: TaskFile) -> bool:
        """False if the task has been edited, moved, copied or deleted."""
        found = [(copy.path, copy.digest, copy.record) for copy in self._board.copies(task_file.id)]
        return found == [(task_file.path, task_file.digest, task_file.record)]

    def _has_new_condition(self, candidate: Candidate) -> bool:
        """Whether the settings or the task's lane have gained a check or a review, or can no longer be read."""
        task_file = candidate.task_file
        resolved = resolve_for_landing(self._board.layout, task_file)
        if resolved is None or load_config(self._board.layout).broken_file_for(task_file.task):
            return True
        if _review_keys(resolved) != _review_keys(candidate.resolved):
            return True
        return not set(all_checks(task_file, resolved)) <= set(all_checks(task_file, candidate.resolved))

    def _has_work_to_land(self, task_file: TaskFile, landed: AlreadyLanded) -> bool:
        """Sends back a task whose work is gone, and finishes one that landed just before a crash."""
        record = task_file.record
        if record.work.commit in self.verified:
            return True
        commit = landed.commit_of(task_file.id, record)
        if commit:
            finish.finish_found(self._board, task_file, commit)
            return False
        if not self._repo.resolve(f"{record.work.commit}^{{commit}}"):
            self._send_back(task_file, "the work that was handed in is gone from the repository")
            return False
        self.verified.add(record.work.commit)
        return True

    def _send_back(self, task_file: TaskFile, why: str) -> None:
        actions.apply(self._board, task_file, policy.send_back(task_file.record, why), SUPERVISOR)


def _review_keys(resolved: ResolvedSettings) -> object:
    return resolved.reviewer, resolved.test_changes, resolved.settings.hold
