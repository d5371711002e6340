"""Finding and ending everything that a command started, and nothing else.

Agents run their shell commands in new sessions, so a process group is not enough. A family is its root, all in the
root's session, all that carry its mark in their environment, and all descendants of those.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

import psutil

from mdfleet.system import files

MARK = "MDFLEET_MARK"


class _Root(TypedDict):
    pid: int
    born: float


class ProcessTree:
    """Noted in `registry` from before it starts until all of it has ended, so that a crash orphans nothing."""

    def __init__(self, registry: Path, mark: str | None = None) -> None:
        self.mark = mark or os.urandom(12).hex()
        self._note = registry / self.mark
        self._session: int | None = None
        self._members: set[psutil.Process] = set()
        self._elders: set[int] = set()
        self._created = time.monotonic()
        if mark is None:
            self._elders = set(psutil.pids())
            registry.mkdir(parents=True, exist_ok=True)
            self._note.touch()
        elif noted := files.read_as(self._note, _Root):
            self._inherit(noted["pid"], noted["born"], self._note.stat().st_mtime)

    def _inherit(self, root: int, born: float, last_seen: float) -> None:
        """Once the root is gone its id may be a stranger's, but not in a process from when it was still alive."""
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                is_root = process.pid == root and abs(_born(process) - born) < 0.05
                its_child = process.pid != root and born <= _born(process) and process.create_time() <= last_seen + 1
                if (is_root or its_child) and os.getsid(process.pid) == root:
                    self._session = root

    def still_alive(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._note)

    def started(self, pid: int) -> None:
        self._session = pid
        with contextlib.suppress(psutil.Error):
            files.write_cache(self._note, {"pid": pid, "born": _born(psutil.Process(pid))})

    def members(self) -> list[psutil.Process]:
        """Those alive now. One that was seen once is remembered, whatever it does to hide."""
        if time.monotonic() - self._created > 5:  # by now an elder's id may have been given to one of ours
            self._elders = set()
        children: dict[int, list[psutil.Process]] = {}
        found = [member for member in self._members if member.is_running()]
        for pid in set(psutil.pids()) - self._elders - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
                if os.getsid(pid) == self._session or process.environ().get(MARK) == self.mark:
                    found.append(process)
        for process in found:
            found += children.pop(process.pid, [])
        self._members = set(filter(_alive, found))
        return list(self._members)

    def cpu_seconds(self) -> float:
        total = 0.0
        for member in self.members():
            with contextlib.suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])  # its own, and its finished children's
        return total

    def end(self, grace: float = 1.0) -> None:
        """Ask, wait, then insist. psutil checks each start time again before it signals."""
        deadline = time.monotonic() + grace
        asked: set[psutil.Process] = set()
        while (members := self.members()) and time.monotonic() < deadline + 5:
            late = time.monotonic() >= deadline
            for member in members if late else set(members) - asked:
                with contextlib.suppress(psutil.Error):
                    member.send_signal(signal.SIGKILL if late else signal.SIGTERM)
            asked.update(members)
            time.sleep(0.02)
        self._note.unlink(missing_ok=True)


def end_orphans(registry: Path) -> None:
    """End the families that a dead supervisor left."""
    with ThreadPoolExecutor(16) as pool:  # each may use up its grace
        list(pool.map(lambda mark: ProcessTree(registry, mark).end(), files.names_in(registry)))


def outwait(variable: str, value: str, seconds: float) -> None:
    """Wait for the git processes that were started with this in their environment. What their hooks left may stay."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.name() == "git" and process.environ().get(variable) == value:
                found.append(process)
    deadline = time.monotonic() + seconds
    while any(process.is_running() and _alive(process) for process in found) and time.monotonic() < deadline:
        time.sleep(0.02)


def _born(process: psutil.Process) -> float:
    """Seconds from boot to the process's start, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
