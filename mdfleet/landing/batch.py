"""Turning handed-in work into candidate commits, one on top of another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mdfleet import words
from mdfleet.checks import git_hooks
from mdfleet.checks.checker import Check
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import is_disk_full
from mdfleet.git.command import GitError
from mdfleet.git.repository import Signature
from mdfleet.git.target import Held, Target
from mdfleet.landing import commit_message
from mdfleet.landing.gates import accidents
from mdfleet.landing.gates import ownership as gate_list
from mdfleet.landing.gates.hooks import HookGate, Refusal
from mdfleet.model import globs, markdown, ownership
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile


@dataclass(frozen=True)
class Candidate:
    """The exact commit that would land. For work that changes no file, `commit` is its parent."""

    task_file: TaskFile
    resolved: ResolvedSettings
    parent: str
    commit: str
    paths: Sequence[str]
    remarks: Sequence[str] = ()  # lines for its evidence

    @property
    def own_checks(self) -> list[Check]:
        return own_checks(self.task_file, self.resolved)

    @property
    def queue_checks(self) -> list[Check]:
        return queue_checks(self.task_file, self.resolved) if self.paths else []

    @property
    def checks(self) -> list[Check]:
        return [*self.own_checks, *self.queue_checks]

    @property
    def needs_review(self) -> bool:
        return self.resolved.land == "review" and not self.task_file.record.approvals.review


def own_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """The task's and its lane's: as they stood when it started, and as they stand now."""
    return [
        Check.of_task(command, task_file.id)
        for command in dict.fromkeys([*task_file.record.claim.checks, *resolved.checks])
    ]


def queue_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """Likewise the queue's, unless the task has the same as its own."""
    commands = dict.fromkeys(filter(None, [task_file.record.claim.queue_check, resolved.settings.check]))
    own = {check.command for check in own_checks(task_file, resolved)}
    return [Check.of_queue(command, task_file.id) for command in commands if command not in own]


def all_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    return [*own_checks(task_file, resolved), *queue_checks(task_file, resolved)]


def moves_target(task_file: TaskFile, resolved: ResolvedSettings) -> bool:
    return resolved.land == "merge" or (resolved.land == "review" and task_file.record.approvals.review)


class Batch:
    """One round's candidates. Work that fails the gate goes back; work that only has to wait is left out.

    `made` and `resolving` outlive the round. The second has the shared files in which each task was sent back to
    resolve a conflict. Nobody owns those, so work on them takes turns here, or most of it would lose race after race.
    """

    def __init__(
        self,
        board: Board,
        target: Target,
        tip: str,
        made: dict[tuple[str, str, str], str],
        resolving: dict[str, set[str]],
        hook_gate: HookGate,
    ) -> None:
        self._hook_gate = hook_gate
        self._board, self._target, self._made, self._resolving = board, target, made, resolving
        self.tip = tip
        self.candidates: list[Candidate] = []
        self.holds: dict[str, str] = {}
        self.refused = False
        self.refusal: Refusal | None = None  # it ends the round

    def build(
        self, waiting: Sequence[tuple[TaskFile, ResolvedSettings]], alone: Callable[[TaskFile], bool], height: float
    ) -> None:
        for task_file, resolved in waiting:
            solo = alone(task_file) or not moves_target(task_file, resolved)
            if solo and self.candidates:
                continue
            added = self._candidate(task_file, resolved)
            if isinstance(added, Transition):
                actions.apply(self._board, task_file, added, SUPERVISOR)
                self.refused = True
            elif added:
                self.candidates.append(added)
                if solo or not added.paths or len(self.candidates) >= height:
                    return
            elif self.refusal:
                return

    @cached_property
    def _is_uncommitted(self) -> Callable[[str], bool]:
        return self._target.uncommitted()

    @cached_property
    def _signature(self) -> Signature | None:
        return self._target.repo.signature()

    @cached_property
    def _hooks(self) -> list[str]:
        return git_hooks.installed(self._target.repo)

    def _candidate(self, task_file: TaskFile, resolved: ResolvedSettings) -> Candidate | Transition | None:
        repo, record, branch = self._target.repo, task_file.record, self._target.branch
        parent = self.candidates[-1].commit if self.candidates else self.tip
        merge = repo.apply(record.work.commit, parent, resolved.settings.shared)
        paths = [change.path for change in repo.changes(parent, merge.tree)]
        if self.candidates and (merge.conflicts or not paths):
            return None  # what it conflicts with has not landed yet, and may never
        if turn := self._resolver(task_file, paths):
            self.holds[task_file.id] = turn
            return None
        if merge.conflicts:
            if shared := {path for path in merge.conflicts if globs.matches(resolved.settings.shared, path)}:
                self._resolving[task_file.id] = shared
            what = f"The work conflicts with {branch} in {words.listing(merge.conflicts, 20)}."
            how = f"Commit your work, run `git merge {branch}`, resolve the conflicts and hand it in again."
            record = replace(policy.needing_rebase(record), landing=replace(record.landing, suspect=False))
            return policy.fail_attempt(record, resolved, what, how if record.claim.person else "")
        if not paths:
            return Candidate(task_file, resolved, parent, parent, [])
        if transition := gate_list.objection(self._board, task_file, resolved, parent, merge.tree):
            return transition
        if moves_target(task_file, resolved) and (why := self._in_the_way(paths)):
            self.holds[task_file.id] = why
            self._resolving.pop(task_file.id, None)
            return None
        checks = [check.command for check in [*queue_checks(task_file, resolved), *own_checks(task_file, resolved)]]
        message = commit_message.compose(task_file, resolved, checks)
        if resolved.settings.hooks and self._hooks:
            return self._through_hooks(task_file, resolved, parent, merge.tree, message)
        return self._commit(task_file, resolved, parent, merge.tree, message)

    def _through_hooks(
        self, task_file: TaskFile, resolved: ResolvedSettings, parent: str, tree: str, message: str
    ) -> Candidate | Transition | None:
        result = self._hook_gate.run(task_file, parent, tree, message)
        if isinstance(result, git_hooks.Refused):
            if not self.candidates:  # else the fault may be in work below it, so it waits until it is first
                self.refusal = Refusal(task_file, resolved, parent, tree, message, result)
            return None
        remark = f"- Hooks: {' and '.join(self._hooks)} passed"
        if result.tree != tree:
            fixed = [markdown.inline(change.path) for change in self._target.repo.changes(tree, result.tree)]
            remark += f", with fixes to {words.listing(fixed)}"
            if transition := gate_list.objection(self._board, task_file, resolved, parent, result.tree):
                return transition
        return self._commit(task_file, resolved, parent, result.tree, result.message, remark)

    def _commit(
        self, task_file: TaskFile, resolved: ResolvedSettings, parent: str, tree: str, message: str, *remarks: str
    ) -> Candidate | Transition | None:
        repo = self._target.repo
        changes = repo.changes(parent, tree)
        if not changes:  # a formatter has undone it all
            return None if self.candidates else Candidate(task_file, resolved, parent, parent, [], remarks)
        key = (tree, parent, message)
        try:
            self._made[key] = self._made.get(key) or repo.commit(*key, self._signature)
        except GitError as error:
            if is_disk_full(error):
                raise
            question = "Git could not make or sign the commit, so the work has not landed."
            return Transition.block(task_file.record, Question(Block.LANDING, question), markdown.code(error.output))
        remarks += tuple(accidents.Inspection(repo, parent, changes).remarks(resolved.settings))
        return Candidate(task_file, resolved, parent, self._made[key], [change.path for change in changes], remarks)

    def _resolver(self, task_file: TaskFile, paths: Sequence[str]) -> str | None:
        """Why it is another task's turn. Only a task that waits for none is waited for, so this cannot deadlock."""
        if task_file.id in self._resolving:
            return None
        contested = {task: both for task, files in self._resolving.items() if (both := files.intersection(paths))}
        holders = self._board.holders() if contested else []
        for holder in holders:
            if holder.task in contested and ownership.is_under_way(holder, holders):
                return f"{holder.task} is resolving a conflict in {words.listing(sorted(contested[holder.task]))}"
        return None

    def _in_the_way(self, paths: Sequence[str]) -> str | None:
        """What a person is doing that keeps these paths from landing."""
        try:
            theirs = list(filter(self._is_uncommitted, paths))
        except Held as held:
            return words.one_line(str(held), 400)
        why = f"your uncommitted changes to {words.listing(theirs)} are in the way"
        return f"{why}; it lands once they are committed or undone" if theirs else None
