"""Turning handed-in work into candidate commits, one on top of another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from mdfleet import words
from mdfleet.board.board import SUPERVISOR, Board
from mdfleet.board.reader import Entry
from mdfleet.errors import is_disk_full
from mdfleet.repo.git import GitError
from mdfleet.repo.repository import Signature
from mdfleet.repo.target import Held, Target
from mdfleet.supervisor import accidents, commit_message, gates, hooks, outcome
from mdfleet.supervisor.checks import Check
from mdfleet.supervisor.hook_gate import HookGate, Refusal
from mdfleet.supervisor.outcome import Verdict
from mdfleet.tasks import globs, markdown, ownership
from mdfleet.tasks.states import Block, Move
from mdfleet.tasks.terms import Terms


@dataclass(frozen=True)
class Candidate:
    """The exact commit that would land. For work that changes no file, `commit` is its parent."""

    entry: Entry
    terms: Terms
    parent: str
    commit: str
    paths: Sequence[str]
    remarks: Sequence[str] = ()  # lines for its evidence

    @property
    def own_checks(self) -> list[Check]:
        return own_checks(self.entry, self.terms)

    @property
    def queue_checks(self) -> list[Check]:
        return queue_checks(self.entry, self.terms) if self.paths else []

    @property
    def checks(self) -> list[Check]:
        return [*self.own_checks, *self.queue_checks]

    @property
    def needs_review(self) -> bool:
        return self.terms.land == "review" and not self.entry.record.reviewed


def own_checks(entry: Entry, terms: Terms) -> list[Check]:
    """The task's and its lane's: as they stood when it started, and as they stand now."""
    return [Check.of_task(command, entry.id) for command in dict.fromkeys([*entry.record.checks, *terms.checks])]


def queue_checks(entry: Entry, terms: Terms) -> list[Check]:
    """Likewise the queue's, unless the task has the same as its own."""
    commands = dict.fromkeys(filter(None, [entry.record.queue_check, terms.settings.check]))
    own = {check.command for check in own_checks(entry, terms)}
    return [Check.of_queue(command, entry.id) for command in commands if command not in own]


def all_checks(entry: Entry, terms: Terms) -> list[Check]:
    return [*own_checks(entry, terms), *queue_checks(entry, terms)]


def moves_target(entry: Entry, terms: Terms) -> bool:
    return terms.land == "merge" or (terms.land == "review" and entry.record.reviewed)


class Stack:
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

    def build(self, waiting: Sequence[tuple[Entry, Terms]], alone: Callable[[Entry], bool], height: float) -> None:
        for entry, terms in waiting:
            solo = alone(entry) or not moves_target(entry, terms)
            if solo and self.candidates:
                continue
            added = self._candidate(entry, terms)
            if isinstance(added, Verdict):
                added.apply(self._board, entry, SUPERVISOR)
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
        return hooks.installed(self._target.repo)

    def _candidate(self, entry: Entry, terms: Terms) -> Candidate | Verdict | None:
        repo, record, branch = self._target.repo, entry.record, self._target.branch
        parent = self.candidates[-1].commit if self.candidates else self.tip
        merge = repo.apply(record.work, parent, terms.settings.shared)
        paths = [change.path for change in repo.changes(parent, merge.tree)]
        if self.candidates and (merge.conflicts or not paths):
            return None  # what it conflicts with has not landed yet, and may never
        if turn := self._resolver(entry, paths):
            self.holds[entry.id] = turn
            return None
        if merge.conflicts:
            if shared := {path for path in merge.conflicts if globs.matches(terms.settings.shared, path)}:
                self._resolving[entry.id] = shared
            what = f"The work conflicts with {branch} in {words.listing(merge.conflicts, 20)}."
            how = f"Commit your work, run `git merge {branch}`, resolve the conflicts and hand it in again."
            return outcome.setback(record, terms, what, how if record.claimed_by else "", rebase=True, suspect=False)
        if not paths:
            return Candidate(entry, terms, parent, parent, [])
        if verdict := gates.objection(self._board, entry, terms, parent, merge.tree):
            return verdict
        if moves_target(entry, terms) and (why := self._in_the_way(paths)):
            self.holds[entry.id] = why
            self._resolving.pop(entry.id, None)
            return None
        checks = [check.command for check in [*queue_checks(entry, terms), *own_checks(entry, terms)]]
        message = commit_message.compose(entry, terms, checks)
        if terms.settings.hooks and self._hooks:
            return self._through_hooks(entry, terms, parent, merge.tree, message)
        return self._commit(entry, terms, parent, merge.tree, message)

    def _through_hooks(
        self, entry: Entry, terms: Terms, parent: str, tree: str, message: str
    ) -> Candidate | Verdict | None:
        result = self._hook_gate.run(entry, parent, tree, message)
        if isinstance(result, hooks.Refused):
            if not self.candidates:  # else the fault may be in work below it, so it waits until it is first
                self.refusal = Refusal(entry, terms, parent, tree, message, result)
            return None
        remark = f"- Hooks: {' and '.join(self._hooks)} passed"
        if result.tree != tree:
            fixed = [markdown.inline(change.path) for change in self._target.repo.changes(tree, result.tree)]
            remark += f", with fixes to {words.listing(fixed)}"
            if verdict := gates.objection(self._board, entry, terms, parent, result.tree):
                return verdict
        return self._commit(entry, terms, parent, result.tree, result.message, remark)

    def _commit(
        self, entry: Entry, terms: Terms, parent: str, tree: str, message: str, *remarks: str
    ) -> Candidate | Verdict | None:
        repo = self._target.repo
        changes = repo.changes(parent, tree)
        if not changes:  # a formatter has undone it all
            return None if self.candidates else Candidate(entry, terms, parent, parent, [], remarks)
        key = (tree, parent, message)
        try:
            self._made[key] = self._made.get(key) or repo.commit(*key, self._signature)
        except GitError as error:
            if is_disk_full(error):
                raise
            question = "Git could not make or sign the commit, so the work has not landed."
            return Verdict(Move.BLOCK, question, (markdown.code(error.output),), Block.LANDING)
        remarks += tuple(accidents.Inspection(repo, parent, changes).remarks(terms.settings))
        return Candidate(entry, terms, parent, self._made[key], [change.path for change in changes], remarks)

    def _resolver(self, entry: Entry, paths: Sequence[str]) -> str | None:
        """Why it is another task's turn. Only a task that waits for none is waited for, so this cannot deadlock."""
        if entry.id in self._resolving:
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
