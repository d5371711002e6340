"""What a gate is shown, and what it may answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.merge import Merge
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.git.trees import Change
from mdfleet.model.record import Record
from mdfleet.model.transition import Transition
from mdfleet.store.task_file import TaskFile


@dataclass(frozen=True)
class ProposedCommit:
    """The commit that a task would make on top of `parent`."""

    layout: Layout
    task_file: TaskFile
    resolved: ResolvedSettings
    parent: str
    tree: str
    message: str = ""
    is_first: bool = True  # False if `parent` is another task's commit, which has not landed yet

    @property
    def record(self) -> Record:
        return self.task_file.record

    @property
    def repo(self) -> Repository:
        return pool_of(self.layout, self.record.claim.repo).repo

    @cached_property
    def changes(self) -> Sequence[Change]:
        return self.repo.changes(self.parent, self.tree)

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @cached_property
    def published(self) -> Merge | None:
        """What the task's own branch holds already, on top of `parent`. People may have written some of it."""
        work = self.record.published.work
        if not work or not self.repo.resolve(work):
            return None
        return self.repo.apply(work, self.parent, self.resolved.settings.shared)

    @cached_property
    def own_changes(self) -> Sequence[Change]:
        """The changes that the task must answer for. A file that it has left as its branch has it is not among them."""
        if self.published is None:
            return self.changes
        handed_in = self.repo.apply(self.record.work.commit, self.parent, self.resolved.settings.shared)
        on_branch = {change.path for change in self.repo.changes(self.parent, self.published.tree)}
        changed_since = {change.path for change in self.repo.changes(self.published.tree, handed_in.tree)}
        untouched = on_branch - changed_since - set(self.published.conflicts)
        return [change for change in self.changes if change.path not in untouched]


@dataclass(frozen=True)
class Reject:
    """The work leaves the merge queue."""

    transition: Transition
    reason: str = ""  # a short clause, for a workflow to report about a step's work


@dataclass(frozen=True)
class Hold:
    """The work stays in the merge queue, and is tried again in a later batch."""

    why: str = ""  # shown to the user, if they can do something about it


@dataclass(frozen=True)
class Amend:
    """The work goes on, with this tree and this message."""

    tree: str
    message: str
    remark: str  # a line for the evidence


class Gate(ABC):
    applies_to_steps = False  # whether workflows also judge their steps' work by it

    @abstractmethod
    def inspect(self, proposed: ProposedCommit) -> Reject | Hold | Amend | None:
        """None lets the commit through as it is."""

    def remarks(self, proposed: ProposedCommit) -> list[str]:
        """Lines for the evidence of a commit that has passed every gate."""
        return []
