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
    scope: str = ""  # This is the task's id if the result may depend on the task, so that no other task shares it.

    @classmethod
    def of_task(cls, command: str, task_id: str) -> Check:
        """A check from a task or its lane is never shared, because its script may read `$MDFLEET_TASK`."""
        return cls(command, (task_id,), scope=task_id)

    @classmethod
    def of_queue(cls, command: str, task_id: str) -> Check:
        """The queue's check is shared between tasks, unless the command mentions `MDFLEET_TASK`."""
        if "MDFLEET_TASK" in command:
            return cls.of_task(command, task_id)
        return cls(command, (task_id,))


@dataclass(frozen=True)
class Failure:
    check: Check
    ended: ProcessResult
    in_setup: bool = False  # If this is set, `setup` failed and the check never ran.

    @property
    def subject(self) -> str:
        if self.in_setup:
            return "`setup`"
        return f"The check {markdown.inline(self.check.command)}"


def own_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """Return the checks of a task and its lane, both as they were when the task started and as they are."""
    commands = dict.fromkeys([*task_file.record.claim.checks, *resolved.checks])
    return [Check.of_task(command, task_file.id) for command in commands]


def queue_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    """Return the queue's check, as it was when the task started and as it is, unless the task has the same command."""
    commands = dict.fromkeys([task_file.record.claim.queue_check, resolved.settings.check])
    own = {check.command for check in own_checks(task_file, resolved)}
    return [Check.of_queue(command, task_file.id) for command in commands if command and command not in own]


def all_checks(task_file: TaskFile, resolved: ResolvedSettings) -> list[Check]:
    return [*own_checks(task_file, resolved), *queue_checks(task_file, resolved)]
