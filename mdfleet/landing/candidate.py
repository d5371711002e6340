"""A commit that is ready to be checked and landed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.checks.check import Check, own_checks, queue_checks
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.store.task_file import TaskFile


@dataclass(frozen=True)
class Candidate:
    """The exact commit that would land for a task. For work that changes no file, `commit` is `parent`."""

    task_file: TaskFile
    resolved: ResolvedSettings
    parent: str
    commit: str
    paths: Sequence[str] = ()
    remarks: Sequence[str] = ()  # lines that the gates add to its evidence
    moves_target: bool = False  # If it does not, its pass counts although the target has moved since.

    @property
    def work(self) -> str:
        return work_of(self.task_file)

    def can_land_on(self, tip: str) -> bool:
        return self.parent == tip or not self.moves_target

    @property
    def own_checks(self) -> list[Check]:
        return own_checks(self.task_file, self.resolved)

    @property
    def queue_checks(self) -> list[Check]:
        if not self.paths:
            return []
        return queue_checks(self.task_file, self.resolved)

    @property
    def checks(self) -> list[Check]:
        return [*self.own_checks, *self.queue_checks]


def work_of(task_file: TaskFile) -> str:
    """A name for the work that a task has handed in. The task's next hand-in has another."""
    return f"{task_file.id} {task_file.record.work.commit}"


def checks_of(candidates: Sequence[Candidate]) -> list[Check]:
    """The checks of a whole batch. The tasks' own come first, since they are narrower and fail sooner."""
    own = [check for candidate in candidates for check in candidate.own_checks]
    shared = [check for candidate in candidates for check in candidate.queue_checks]
    return own + shared
