"""What runs checks and measurements: this machine, or a cluster. `tests/cluster/test_contract.py` holds for both."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from mdfleet.model.needs import Needs
from mdfleet.system.process import Ended


class Listener(Protocol):
    def begin(self) -> None:
        """The job starts, or starts over on another node: what was heard before is void."""

    def hear(self, line: str, stderr: bool) -> None:
        """A line that one of its commands printed. Those of `setup` go only to the log."""


@dataclass(frozen=True)
class JobCommand:
    label: str
    text: str
    tasks: tuple[str, ...]  # in whose logs it is told; the first gets its output, and is $MDFLEET_TASK
    timeout: float | None = None  # `check_timeout` if None


@dataclass(frozen=True)
class Job:
    """Commands to run on a clean checkout of a commit, after `setup`, one by one until one fails."""

    commit: str
    commands: tuple[JobCommand, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    needs: Needs = field(default_factory=dict)
    listener: Listener | None = None


@dataclass(frozen=True)
class JobResult:
    ends: tuple[Ended, ...]  # of the commands that were run; or, if `in_setup`, of that alone
    in_setup: bool = False
    leaks: tuple[str, ...] = ()  # how they may have read the user's checkout in place of the commit

    @property
    def last(self) -> Ended:
        return self.ends[-1]


class Runner(Protocol):
    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        """Waits for what the job needs. Raises Stopped if told to stop, and Unavailable if it cannot be run now."""

    def room(self, needs: Needs) -> int:
        """How many more such jobs would start at once, with no harm to others. Only then may `run` calls overlap."""
