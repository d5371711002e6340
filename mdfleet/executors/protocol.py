"""The interface through which all of a task's processes are started."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mdfleet.sandbox.view import Access
from mdfleet.system.process import ProcessResult, RunningProcess

OnLine = Callable[[str, bool], None]  # The arguments are a line of output, and whether it came from stderr.


@dataclass(frozen=True)
class ProcessSpec:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]  # This is the whole environment, so nothing else is inherited.
    timeout: float = math.inf
    stdin: str = ""
    access: Access = field(default_factory=Access)
    # These two are for an executor that wraps the command in another program; see `process.run`.
    pass_fds: Sequence[int] = ()
    wrappers: int = 0


class Executor(Protocol):
    def run(self, spec: ProcessSpec, on_line: OnLine, should_stop: Callable[[RunningProcess], bool]) -> ProcessResult:
        """Run a process to its end, and end everything that it started. `should_stop` is polled meanwhile."""

    def run_in_terminal(self, spec: ProcessSpec) -> None:
        """Run a process on the user's terminal, until the user leaves it. The caller must ignore Ctrl-C."""
