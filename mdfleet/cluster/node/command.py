"""Runs one of the user's commands on a node, and streams its output to the supervisor."""

from __future__ import annotations

import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mdfleet.cluster.node import channel
from mdfleet.system import process

_BATCH_CHARACTERS = 64 * 1024
_SHUTDOWN_SECONDS = 2.0
_SHUTDOWN_SIGNALS = (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)


def run(command: Mapping[str, Any], cwd: Path, env: Mapping[str, str], registry: Path) -> bool:
    """Run a command from the job's spec, and return whether it passed."""
    output = _OutputBatch()

    def on_poll(_: process.RunningProcess) -> bool:
        channel.raise_if_cancelled()
        output.flush()
        return False  # A cancelled job stops the command by raising.

    channel.raise_if_cancelled()
    channel.emit("began", is_setup=command["is_setup"])
    result = process.run(
        command["argv"],
        cwd=cwd,
        env=env,
        registry=registry,
        timeout=command["timeout"],
        on_line=output.add,
        should_stop=on_poll,
    )
    if not result.started:
        raise OSError(result.tail)
    output.flush()
    if not result.timed_out and _may_be_shutdown(result.code):
        # If the node is shutting down, this process ends during the wait, and the exit code is never reported.
        time.sleep(_SHUTDOWN_SECONDS)
    channel.emit("ended", code=result.code, seconds=result.seconds, timed_out=result.timed_out)
    return result.ok


def _may_be_shutdown(code: int) -> bool:
    """Python reports death by signal N as -N, and a shell reports it as 128 + N."""
    return -code in _SHUTDOWN_SIGNALS or code - 128 in _SHUTDOWN_SIGNALS


class _OutputBatch:
    """Collects lines of output, because an event for each line would be slow."""

    def __init__(self) -> None:
        self._lines: list[tuple[str, bool]] = []
        self._size = 0

    def add(self, line: str, is_stderr: bool) -> None:
        self._lines.append((line, is_stderr))
        self._size += len(line) + 1
        if self._size >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if self._lines:
            channel.emit("output", lines=self._lines)
            self._lines = []
            self._size = 0
