"""Starts a command, and later finds and ends every process that it started, and no other.

Agents run their shell commands in new sessions, so a process group is not enough. A command's tree is its root process,
every process in the root's session, every process that has the tree's mark in its environment, and all their
descendants.

Importing psutil is slow, so commands that start no process must not import this module.
Cluster nodes use this module too. See `cluster/program.py` for what it may import.
"""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from mdfleet.system import files

_MARK_VARIABLE = "MDFLEET_MARK"
_TERMINATE_SECONDS = 1.0
_KILL_SECONDS = 5.0
_PID_REUSE_SECONDS = 5.0
_POLL_SECONDS = 0.02
# Any process may exit, or turn out to be another user's, while it is being inspected.
_INSPECTION_ERRORS = (psutil.Error, OSError)

logger = logging.getLogger(__name__)


class ProcessTree:
    """All the processes of one command.

    The tree has a file in the `registry` folder from before the command starts until all its processes have ended. If
    mdfleet crashes in between, `end_orphans` finds that file and opens the tree again by its `mark`.
    """

    def __init__(self, registry: Path, mark: str | None = None) -> None:
        self._mark = mark or os.urandom(12).hex()
        self._file = registry / self._mark
        self._created = time.monotonic()
        self._session: int | None = None
        self._known: set[psutil.Process] = set()
        self._older_pids: set[int] = set()  # Processes that predate the tree need not be inspected.
        if mark is None:
            self._older_pids = set(psutil.pids())
            registry.mkdir(parents=True, exist_ok=True)
            self._file.touch()
        else:
            self._session = _recorded_session(self._file)

    def start(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: int) -> subprocess.Popen[bytes]:
        """Start the root process in a new session, with its stdout and stderr as pipes."""
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, _MARK_VARIABLE: self._mark, "PWD": str(cwd)},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._session = child.pid
        with contextlib.suppress(psutil.Error):
            files.write_cache(self._file, {"pid": child.pid, "born": _start_time(psutil.Process(child.pid))})
        # The arguments are not logged, because they may hold a prompt or the values of variables.
        logger.debug("started %s as process %d in %s", argv[0], child.pid, cwd)
        return child

    def record_alive(self) -> None:
        """Note in the registry that the root process is still alive at this time."""
        with contextlib.suppress(OSError):
            os.utime(self._file)

    def find_processes(self) -> set[psutil.Process]:
        """Return the tree's living processes. A process that was found once stays in the tree, whatever it does."""
        if time.monotonic() - self._created > _PID_REUSE_SECONDS:
            self._older_pids = set()  # An older process may have exited, and its id may have been reused.
        found = [process for process in self._known if process.is_running()]
        children: dict[int, list[psutil.Process]] = {}
        for pid in set(psutil.pids()) - self._older_pids - {os.getpid()}:
            with contextlib.suppress(*_INSPECTION_ERRORS):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
                if os.getsid(pid) == self._session or process.environ().get(_MARK_VARIABLE) == self._mark:
                    found.append(process)
        for process in found:  # The list grows during the loop, so the loop reaches every descendant.
            found += children.pop(process.pid, [])
        self._known = {process for process in found if _is_alive(process)}
        return self._known

    def cpu_seconds(self) -> float:
        """Return the CPU time of the living processes and of their finished children."""
        total = 0.0
        for process in self.find_processes():
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    def end(self) -> None:
        """Send each process SIGTERM, wait a moment, and then send SIGKILL to any that remain."""
        kill_at = time.monotonic() + _TERMINATE_SECONDS
        terminated: set[psutil.Process] = set()
        while processes := self.find_processes():
            now = time.monotonic()
            if now < kill_at:
                _send_signal(processes - terminated, signal.SIGTERM)
                terminated |= processes
            elif now < kill_at + _KILL_SECONDS:
                _send_signal(processes, signal.SIGKILL)
            else:
                logger.debug("giving up on processes that outlive SIGKILL: %s", [each.pid for each in processes])
                break
            time.sleep(_POLL_SECONDS)
        self._file.unlink(missing_ok=True)


def end_orphans(registry: Path) -> None:
    """End the process trees that a killed mdfleet process left in `registry`."""

    def end_tree(mark: str) -> None:
        logger.debug("ending the orphaned processes of %s", registry / mark)
        ProcessTree(registry, mark).end()

    # The trees are ended in parallel, because each may use up its grace period.
    with ThreadPoolExecutor(16, thread_name_prefix="orphans") as pool:
        list(pool.map(end_tree, files.list_folder(registry)))


def wait_for_git_processes(variable: str, value: str, seconds: float) -> None:
    """Wait up to `seconds` for the git processes that have this variable, but not for what their hooks started."""
    git_processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(*_INSPECTION_ERRORS):
            if process.name() == "git" and process.environ().get(variable) == value:
                git_processes.append(process)
    deadline = time.monotonic() + seconds
    while any(git.is_running() and _is_alive(git) for git in git_processes) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _recorded_session(file: Path) -> int | None:
    """Return the session id in a registry file, if that session still belongs to the recorded tree.

    Once the root has exited, an unrelated process may get its id. So the session counts only if it has the root itself,
    or a process that started while the root was known to be alive.
    """
    match files.read_json(file):
        case {"pid": int(root), "born": float(root_started) | int(root_started)}:
            last_alive = file.stat().st_mtime
        case _:
            return None
    for process in psutil.process_iter():
        with contextlib.suppress(*_INSPECTION_ERRORS):
            if os.getsid(process.pid) != root:
                continue
            if process.pid == root:
                belongs = abs(_start_time(process) - root_started) < 0.05
            else:
                belongs = root_started <= _start_time(process) and process.create_time() <= last_alive + 1
            if belongs:
                return root
    return None


def _send_signal(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    """Signal processes. psutil checks each start time first, so a process that reuses an id is never hit."""
    # Parents come first, because a shell whose child died before it would go on to its next command.
    for process in sorted(processes, key=_birth_order):
        logger.debug("sending %s to process %d", number.name, process.pid)
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _birth_order(process: psutil.Process) -> tuple[float, int]:
    try:
        return process.create_time(), process.pid
    except _INSPECTION_ERRORS:
        return 0.0, process.pid


def _start_time(process: psutil.Process) -> float:
    """Return the seconds from boot to the process's start. Setting the clock does not change this figure."""
    return process.create_time() - psutil.boot_time()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
