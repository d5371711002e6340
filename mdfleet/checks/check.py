"""What a check is, and which checks a task must pass."""

from __future__ import annotations

from dataclasses import dataclass, field

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model import markdown
from mdfleet.store.task_file import TaskFile
from mdfleet.system.process import ProcessResult


@dataclass(frozen=True)
class Check:
    """A command, and the tasks that it is run for. Checks that compare equal are run only once on a commit."""

    command: str
    tasks: tuple[str, ...] = field(compare=False)
    scope: str = ""  # a task's id, if the result may depend on which task it is run for

    @classmethod
    def of_task(cls, command: str, task_id: str) -> Check:
        """A task's own check, or its lane's. It is never shared, since its script may read `$MDFLEET_TASK`."""
        return cls(command, (task_id,), scope=task_id)

    @classmethod
    def of_queue(cls, command: str, task_id: str) -> Check:
        if "MDFLEET_TASK" in command:
            return cls.of_task(command, task_id)
        return cls(command, (task_id,))


@dataclass(frozen=True)
class Failure:
    check: Check
    ended: ProcessResult
    in_setup: bool = False  # `setup` failed, so the check never ran

    @property
    def subject(self) -> str:
        if self.in_setup:
            return "`setup`"
        return f"The check {markdown.inline(self.check.command)}"


def own_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """The task's and its lane's checks: both those that were set when it started, and those that are set now."""
    commands = dict.fromkeys([*task_file.record.claim.checks, *resolved.checks])
    return [Check.of_task(command, task_file.id) for command in commands]


def queue_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """The queue's check, as it was when the task started and as it is now, unless the task has the same command."""
    commands = dict.fromkeys([task_file.record.claim.queue_check, resolved.settings.check])
    own = {check.command for check in own_checks(task_file, resolved)}
    return [Check.of_queue(command, task_file.id) for command in commands if command and command not in own]


def all_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    return [*own_checks(task_file, resolved), *queue_checks(task_file, resolved)]
