"""Running the user's own commands: `setup`, checks and `after_land`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.executors import environment
from mdfleet.isolation.isolation import Isolation
from mdfleet.store.task_log import TaskLog
from mdfleet.system import process


class Stopped(Exception):
    """The work was called off: the supervisor is stopping, or the task was taken away."""


def argv(command: str) -> list[str]:
    return ["sh", "-ec" if "\n" in command else "-c", command]  # or only the last line would count


class CommandLog:
    """One command in the logs of the tasks that it is run for. Only the first gets its output."""

    def __init__(self, layout: Layout, tasks: Sequence[str], label: str, command: str, tag: str = "") -> None:
        """`tag` tells its lines from those of commands that run beside it."""
        self._logs = [TaskLog(layout, task) for task in tasks]
        self._owner, self._label, self._tag = tasks[0], label, tag
        self._suffix = f"  ({tag})" if tag else ""
        for log in self._logs:
            log.write(f"$ {command}{self._suffix}", label)

    def line(self, text: str) -> None:
        self._logs[0].write(text, self._tag)

    def end(self, ended: process.Ended) -> None:
        verdict = (f"passed in {words.duration(ended.seconds)}" if ended.ok else str(ended)) + self._suffix
        self._logs[0].write(verdict, self._label)
        for log in self._logs[1:]:
            log.write(f"{verdict}; the output is in the log of {self._owner}", self._label)


@dataclass(frozen=True)
class Shell:
    layout: Layout
    tasks: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    should_stop: Callable[[], bool]
    registry: Path | None = None
    isolation: Isolation | None = None  # of the worktree that `cwd` is
    runs_hooks: bool = False

    def run(self, label: str, command: str, hear: Callable[[str, bool], None] | None = None) -> process.Ended:
        transcript = CommandLog(self.layout, self.tasks, label, command)

        def on_line(line: str, stderr: bool) -> None:
            transcript.line(line)
            if hear:
                hear(line, stderr)

        env = environment.for_commands(self.layout)
        if self.isolation:
            command = self.isolation.command(command)
            env = self.isolation.variables(env, self.runs_hooks)
        ended = process.run(
            argv(command),
            cwd=self.cwd,
            env={**env, "MDFLEET_TASK": self.tasks[0], **self.env},
            registry=self.registry or self.layout.processes,
            timeout=self.timeout,
            on_line=on_line,
            should_stop=lambda _: self.should_stop(),
        )
        if ended.stopped:
            raise Stopped
        transcript.end(ended)
        return ended
