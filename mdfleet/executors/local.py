"""Starts processes directly on this machine, with the user's own rights."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mdfleet.executors.protocol import OnLine, ProcessSpec
from mdfleet.system import process
from mdfleet.system.process import ProcessResult, RunningProcess


@dataclass(frozen=True)
class LocalExecutor:
    registry: Path  # Running processes are listed in this folder, so that orphans can be found after a crash.

    def run(self, spec: ProcessSpec, on_line: OnLine, should_stop: Callable[[RunningProcess], bool]) -> ProcessResult:
        return process.run(
            spec.argv,
            cwd=spec.cwd,
            env=spec.env,
            registry=self.registry,
            timeout=spec.timeout,
            on_line=on_line,
            should_stop=should_stop,
            stdin=spec.stdin,
            pass_fds=spec.pass_fds,
            wrappers=spec.wrappers,
        )

    def run_in_terminal(self, spec: ProcessSpec) -> None:
        subprocess.run(spec.argv, cwd=spec.cwd, env={**spec.env, "PWD": str(spec.cwd)}, check=False)
