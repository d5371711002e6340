"""Keeps a supervisor's threads on one core, while every process that they start may use all the cores.

Only one Python thread runs at a time, and each system call hands the interpreter's lock to the next. Between cores,
that costs more than most of the calls do.

Linux sets the cores for each thread, and a new process inherits them. Other systems have no such setting.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

import psutil


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Within this block, the threads of this process keep to the core that this one is on now."""
    if sys.platform != "linux":
        yield
        return
    all_cores = os.sched_getaffinity(0)
    own_cores = all_cores & {psutil.Process().cpu_num()}
    thread = threading.local()

    def move_to(cores: set[int]) -> None:
        if getattr(thread, "cores", None) != cores:
            thread.cores = cores
            with contextlib.suppress(OSError):  # A container's cores can be taken away.
                os.sched_setaffinity(0, cores)

    def on_event(event: str, _arguments: object) -> None:
        if event == "subprocess.Popen":
            move_to(all_cores)
        elif event == "open":  # No event says that the process has started, but a busy thread soon opens a file.
            move_to(own_cores)

    sys.addaudithook(on_event)  # It also sees the processes that libraries start.
    try:
        yield
    finally:
        own_cores = all_cores  # An audit hook cannot be removed, so it is made harmless.
        move_to(all_cores)
