"""The interface of the local runner and the Ray runner. `tests/cluster/test_contract.py` tests both against it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mdfleet.model.needs import Needs
from mdfleet.system.process import ProcessResult
from mdfleet.system.written_files import Manifest


class Listener(Protocol):
    """Follows the output of a job."""

    def begin(self) -> None:
        """The job starts, or starts again on another node. Any earlier output no longer counts."""

    def on_line(self, line: str, stderr: bool) -> None:
        """One of the job's commands printed a line. The output of `setup` goes only to the log."""


@dataclass(frozen=True)
class JobCommand:
    label: str  # The log shows this word beside the command.
    text: str
    tasks: tuple[str, ...]  # All their logs show the command. The first task gets the output, and is $MDFLEET_TASK.
    timeout: float | None = None  # None means `check_timeout`.
    sees_hidden: bool = False  # Whether a sandbox shows the command what `hide` names.


@dataclass(frozen=True)
class Outputs:
    """The files to take from the checkout, out of those that a job's last command writes, if that command passes."""

    patterns: tuple[str, ...]
    limit: int  # The files come to at most this many bytes.
    destination: Path  # The files go in this new folder. The caller must delete it, however the job ends.


@dataclass(frozen=True)
class Job:
    """Commands to run on a clean checkout of a commit, after `setup`, in order until one fails."""

    commit: str
    commands: tuple[JobCommand, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    needs: Needs = field(default_factory=dict)
    listener: Listener | None = None
    outputs: Outputs | None = None


@dataclass(frozen=True)
class JobResult:
    process_results: tuple[ProcessResult, ...]  # The result of each command that ran, or only that of a failed `setup`.
    in_setup: bool = False
    leaks: tuple[str, ...] = ()  # Ways in which the commands may have read the user's checkout instead of the commit.
    manifest: Manifest | None = None  # What was put in the `destination` of the job's `outputs`.

    @property
    def last(self) -> ProcessResult:
        return self.process_results[-1]


class Runner(Protocol):
    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        """Wait for what the job needs, and run it. Raise Stopped if told to stop, or Unavailable if it cannot run."""

    def spare_capacity(self, needs: Needs) -> int:
        """Return how many more jobs with these needs could start at once. Only that many calls of `run` may overlap."""
