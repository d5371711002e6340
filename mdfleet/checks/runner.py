"""What runs checks and measurements: this machine, or a cluster. `tests/cluster/test_contract.py` tests both."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from mdfleet.model.needs import Needs
from mdfleet.system.process import ProcessResult


class Listener(Protocol):
    """Follows the output of a job."""

    def begin(self) -> None:
        """The job starts, or starts again on another node. Any earlier output no longer counts."""

    def on_line(self, line: str, stderr: bool) -> None:
        """One of the job's commands printed a line. The output of `setup` goes only to the log."""


@dataclass(frozen=True)
class JobCommand:
    label: str  # shown beside it in the log
    text: str
    tasks: tuple[str, ...]  # in whose logs it appears; the first gets its output, and is $MDFLEET_TASK
    timeout: float | None = None  # None means `check_timeout`


@dataclass(frozen=True)
class Job:
    """Commands to run on a clean checkout of a commit, after `setup`, in order until one fails."""

    commit: str
    commands: tuple[JobCommand, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    needs: Needs = field(default_factory=dict)
    listener: Listener | None = None


@dataclass(frozen=True)
class JobResult:
    ends: tuple[ProcessResult, ...]  # one for each command that ran, or only for `setup` if that failed
    in_setup: bool = False
    leaks: tuple[str, ...] = ()  # ways in which the commands may have read the user's checkout instead of the commit

    @property
    def last(self) -> ProcessResult:
        return self.ends[-1]


class Runner(Protocol):
    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        """Wait for what the job needs, and run it. Raises Stopped, or Unavailable if it cannot be run now."""

    def room(self, needs: Needs) -> int:
        """How many more jobs with these needs could start right now. Calls of `run` may overlap only up to that."""
