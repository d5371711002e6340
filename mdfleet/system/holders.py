"""Naming the process that keeps a command waiting. psutil is imported late, since few commands have to wait."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from mdfleet import words


class Holder(NamedTuple):
    pid: int
    command: str

    def __str__(self) -> str:
        return f"process {self.pid} ({self.command})"


def holder_of(lock_file: Path) -> Holder | None:
    """The other process that has the file open. A waiter opens it only for an instant, so each is looked at twice."""
    import psutil

    path = os.path.realpath(lock_file)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            has_it_open = all(path in (file.path for file in process.open_files()) for _ in range(2))
            if has_it_open and process.pid != os.getpid():
                command = " ".join(os.path.basename(word) for word in process.cmdline())
                return Holder(process.pid, words.one_line(command, 60))
    return None


def is_suspended(pid: int) -> bool:
    """Whether the process was stopped, as by Ctrl-Z."""
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def how_to_wake(pid: int) -> str:
    return f"Let it go on with `fg` or `kill -CONT {pid}`, or end it with `kill -9 {pid}`."
