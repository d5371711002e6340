"""Turning handed-in work into a chain of candidate commits on top of the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.merge import Merge
from mdfleet.git.target import Target
from mdfleet.landing import commit_message
from mdfleet.landing.candidate import Candidate, work_of
from mdfleet.landing.conflict_turns import ConflictTurns
from mdfleet.landing.gates.protocol import Gate, Hold, ProposedCommit, Reject
from mdfleet.landing.gates.registry import Passed, run_gates
from mdfleet.landing.strategies.registry import strategy_for
from mdfleet.model import globs
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Record
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


class _CommitKey(NamedTuple):
    work: str
    tree: str
    parent: str
    message: str


# Reusing a commit lets the results of its checks be reused too.
CommitCache = dict[_CommitKey, str]


class Batch:
    def __init__(
        self,
        board: Board,
        target: Target,
        tip: str,
        gates: Sequence[Gate],
        turns: ConflictTurns,
        commits: CommitCache,
        apply: Callable[[str, str, tuple[str, ...]], Merge],
    ) -> None:
        self._board = board
        self._target = target
        self._repo = target.repo
        self._tip = tip
        self._gates = gates
        self._turns = turns
        self._commits = commits
        self._apply = apply
        self.candidates: list[Candidate] = []
        self.holds: dict[str, str] = {}  # why a task was left out, by its id
        self.misfits: list[str] = []  # the work that was left out because it does not fit on the work below it
        self.rejected_any = False

    def add(self, task_file: TaskFile, resolved: ResolvedSettings) -> Candidate | None:
        """Put a task's work on top. Work that is rejected is sent back, and work that has to wait is left out."""
        result = self._propose(task_file, resolved)
        if isinstance(result, Candidate):
            self.candidates.append(result)
            return result
        if isinstance(result, Reject):
            actions.apply(self._board, task_file, result.transition, SUPERVISOR)
            self.rejected_any = True
        elif result.why:
            self.holds[task_file.id] = result.why
        elif self.candidates:
            self.misfits.append(work_of(task_file))
        return None

    def _propose(self, task_file: TaskFile, resolved: ResolvedSettings) -> Candidate | Reject | Hold:
        is_first = not self.candidates
        parent = self._tip if is_first else self.candidates[-1].commit
        merge = self._apply(task_file.record.work.commit, parent, resolved.settings.shared)
        message = commit_message.compose(task_file, resolved)
        proposed = ProposedCommit(self._board.layout, task_file, resolved, parent, merge.tree, message, is_first)

        if not is_first and (merge.conflicts or not proposed.paths):
            return Hold()  # the cause may be work below it, which may never land
        others_turn = self._turns.why_wait(task_file.id, proposed.paths)
        if others_turn:
            return Hold(others_turn)
        if merge.conflicts:
            shared = [path for path in merge.conflicts if globs.matches(resolved.settings.shared, path)]
            self._turns.give(task_file.id, shared)
            return Reject(self._after_conflict(task_file.record, resolved, merge.conflicts))
        if not proposed.paths:
            return Candidate(task_file, resolved, parent, parent)

        answer = run_gates(self._gates, proposed)
        if isinstance(answer, Passed):
            return self._commit(answer.proposed, answer.remarks)
        if isinstance(answer, Hold) and answer.why:
            self._turns.revoke(task_file.id)  # it waits for the user, so others must not wait for it
        return answer

    def _after_conflict(self, record: Record, resolved: ResolvedSettings, conflicts: Sequence[str]) -> Transition:
        branch = self._target.branch
        what = f"The work conflicts with {branch} in {words.listing(conflicts, 20)}."
        how = ""  # an agent's work is rebased for it
        if record.claim.person:
            merge = self._target.merge_command()
            how = f"Commit your work, run `{merge}`, resolve the conflicts and hand it in again."
        record = replace(policy.needing_rebase(record), landing=replace(record.landing, suspect=False))
        sent_back = policy.fail_attempt(record, resolved, what, how)
        # A conflict says nothing about the model, so its run is not marked as failed.
        return replace(sent_back, record=replace(sent_back.record, runs=record.runs))

    def _commit(self, proposed: ProposedCommit, remarks: Sequence[str]) -> Candidate | Hold:
        task_file, resolved, parent = proposed.task_file, proposed.resolved, proposed.parent
        if not proposed.paths:  # a formatter has undone every change
            return Candidate(task_file, resolved, parent, parent, remarks=remarks) if proposed.is_first else Hold()

        key = _CommitKey(work_of(task_file), proposed.tree, parent, proposed.message)
        if key not in self._commits:
            self._commits[key] = self._repo.commit(proposed.tree, parent, proposed.message, self._sign)
        moves_target = strategy_for(task_file.record, resolved, proposed.paths).moves_target
        return Candidate(task_file, resolved, parent, self._commits[key], proposed.paths, remarks, moves_target)

    @cached_property
    def _sign(self) -> bool:
        """Asking git starts a process, so the commits of a batch share one answer."""
        return self._repo.signs_commits()
