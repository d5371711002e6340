"""Runs the user's shell commands (`setup`, checks, hooks and `after_land`), with their output in the tasks' logs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.executors import environment
from mdfleet.executors.protocol import Executor, OnLine, ProcessSpec
from mdfleet.git.private_git import PrivateGit
from mdfleet.isolation.checkout_lookup import looks_for_checkout
from mdfleet.isolation.protocol import Isolation
from mdfleet.sandbox.view import Access
from mdfleet.store.task_log import TaskLog
from mdfleet.system.process import ProcessResult


class Stopped(Exception):
    """The work was cancelled, because the supervisor is stopping or the task was taken away."""


def argv(command: str) -> list[str]:
    # Without -e, only the last line of a script would decide whether it failed.
    options = "-ec" if "\n" in command else "-c"
    return ["sh", options, command]


class CommandLog:
    """Logs one command for all the tasks that it is run for. Only the first task's log gets the output."""

    def __init__(self, layout: Layout, tasks: Sequence[str], label: str, command: str, tag: str = "") -> None:
        """`tag` marks each line, so that commands that run at the same time can be told apart."""
        self._logs = [TaskLog(layout, task) for task in tasks]
        self._first_task = tasks[0]
        self._label = label
        self._tag = tag
        self._suffix = f"  ({tag})" if tag else ""
        for log in self._logs:
            log.write(f"$ {command}{self._suffix}", label)

    def line(self, text: str) -> None:
        self._logs[0].write(text, self._tag)

    def end(self, result: ProcessResult) -> None:
        summary = f"passed in {words.duration(result.seconds)}" if result.ok else str(result)
        summary += self._suffix
        self._logs[0].write(summary, self._label)
        for log in self._logs[1:]:
            log.write(f"{summary}; the output is in the log of {self._first_task}", self._label)


@dataclass(frozen=True)
class Shell:
    """Runs commands in one folder, on behalf of one or more tasks."""

    layout: Layout
    executor: Executor
    tasks: Sequence[str]  # Commands appear in these tasks' logs. The first task is $MDFLEET_TASK.
    cwd: Path
    env: Mapping[str, str]  # These variables are added to mdfleet's own environment.
    timeout: float
    should_stop: Callable[[], bool]
    # These two are set if `cwd` is a worktree.
    isolation: Isolation | None = None
    private_git: PrivateGit | None = None
    runs_hooks: bool = False
    is_sandboxed: bool = False
    has_forge_token: bool = False  # This is only for a command that runs no work before it has landed.
    access: Access = field(default_factory=Access)

    def run(self, label: str, command: str, listener: OnLine | None = None) -> ProcessResult:
        """Run a command, and pass its output to `listener` too. Raise Stopped if `should_stop` ends the command."""
        log = CommandLog(self.layout, self.tasks, label, command)

        def on_line(line: str, stderr: bool) -> None:
            log.line(line)
            if listener:
                listener(line, stderr)

        env = environment.for_commands(self.layout, self.has_forge_token)
        if self.isolation:
            command = self.isolation.prepare_command(command)
            env = self.isolation.variables(env, self.runs_hooks)
        env = {**env, "MDFLEET_TASK": self.tasks[0], **self.env}
        spec = ProcessSpec(argv(command), self.cwd, env, self.timeout, access=self.access)
        with contextlib.ExitStack() as stack:
            if self.private_git and (self.is_sandboxed or not looks_for_checkout(command, self.cwd, env)):
                stack.enter_context(self.private_git.in_use())
            result = self.executor.run(spec, on_line, lambda _: self.should_stop())
        if result.stopped:
            raise Stopped
        log.end(result)
        return result
