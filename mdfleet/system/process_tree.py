"""Starts a command, and later finds and ends every process that it started, and no other.

Agents run their shell commands in new sessions, so a process group is not enough. A command's tree is its root process,
every process in the root's session, every process that carries the tree's mark, and all their descendants.
See `process_mark.py` for how a process carries the mark.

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
from functools import lru_cache
from pathlib import Path

import psutil

from mdfleet.system import files
from mdfleet.system.process_mark import INSPECTION_ERRORS, ProcessMark

_TERMINATE_SECONDS = 1.0
_KILL_SECONDS = 5.0
_MIN_KILL_ROUNDS = 5
_MAX_LISTINGS = 5
_MAX_FAILED_SEARCHES = 250
_PID_REUSE_SECONDS = 5.0
_FIRST_POLL_SECONDS = 0.002  # What is left of a sandbox ends this soon.
_POLL_SECONDS = 0.02
_SAME_START_SECONDS = 0.05
_WORKING_CPU_SECONDS = 0.01  # A program that only waits, such as `sleep`, uses less than this.

logger = logging.getLogger(__name__)


class ProcessTree:
    """All the processes of one command.

    The tree has a file in the `registry` folder from before the command starts until all its processes have ended. If
    mdfleet crashes in between, `end_orphans` finds that file and opens the tree again by its `name`.
    """

    def __init__(self, registry: Path, name: str | None = None) -> None:
        self._file = registry / (name or os.urandom(12).hex())
        self._mark = ProcessMark(self._file)
        self._session: int | None = None
        self._root: dict[str, float] = {}  # The root's id and start time, as the registry holds them.
        self._known: set[psutil.Process] = set()
        self._strangers: set[int] = set()  # No process joins a tree after its birth, so these are not inspected again.
        self._listed_at = time.monotonic()

        self._cpu_read_at = time.monotonic()
        self._working: set[psutil.Process] = set()
        self._unreported_cpu = 0.0

        if name is None:
            self._strangers = set(_recent_pids(int(self._listed_at)))
            registry.mkdir(parents=True, exist_ok=True)
            self._file.touch()
        else:
            self._session = _recorded_session(self._file)
            self._known = _recorded_processes(self._file)

    def start(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: int, pass_fds: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        """Start the root process in a new session, with its stdout and stderr as pipes."""
        with self._mark.popen_options(argv, cwd, {**env, "PWD": str(cwd)}) as options:
            options["pass_fds"] = [*options.get("pass_fds", []), *pass_fds]
            child = subprocess.Popen(
                stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True, **options
            )
        self._session = child.pid
        with contextlib.suppress(*INSPECTION_ERRORS):
            self._root = _identity(psutil.Process(child.pid))
            files.overwrite_cache(self._file, self._root)
        # The arguments are not logged, because they may hold a prompt or the values of variables.
        logger.debug("started %s as process %d in %s", argv[0], child.pid, cwd)
        return child

    def record_alive(self) -> None:
        """Note in the registry that the root process is still alive at this time.

        Where a process can lose the mark, the processes are noted too, while their parents still lead to them.
        """
        with contextlib.suppress(*INSPECTION_ERRORS):
            os.utime(self._file)
            if self._mark.can_be_lost:
                seen = [_identity(process) for process in self.find_processes()]
                files.overwrite_cache(self._file, {**self._root, "seen": seen})

    def find_processes(self) -> set[psutil.Process]:
        """Return the tree's living processes. A process that was found once stays in the tree, whatever it does."""
        found = [process for process in self._known if process.is_running()]
        children: dict[int, list[psutil.Process]] = {}
        if time.monotonic() - self._listed_at > _PID_REUSE_SECONDS:
            self._strangers = set()  # A stranger may have exited, and its id may have been reused.
        inspected = {os.getpid(), *self._strangers, *(process.pid for process in found)}

        # A daemon may fork and exit while the list is being gone through, so the processes are listed again.
        for _ in range(_MAX_LISTINGS):
            self._listed_at = time.monotonic()
            listed = set(psutil.pids())
            if listed <= inspected:
                break
            for pid in listed - inspected:
                with contextlib.suppress(psutil.Error, ProcessLookupError, PermissionError):
                    process = psutil.Process(pid)
                    children.setdefault(process.ppid(), []).append(process)
                    if os.getsid(pid) == self._session or self._mark.is_on(process):
                        found.append(process)
            inspected |= listed

        for process in found:  # The list grows during the loop, so the loop reaches every descendant.
            found += children.pop(process.pid, [])
        self._strangers = listed - {process.pid for process in found}
        self._known = {process for process in found if _is_alive(process)}
        return self._known

    def interrupt_descendant(self, generations: int) -> bool:
        """Send SIGINT to the root's eldest child, or to that one's, and so on. Return whether there was one."""
        try:
            process = psutil.Process(self._session)
            for _ in range(generations):
                process = min(process.children(), key=_birth_order)
            process.send_signal(signal.SIGINT)
        except (*INSPECTION_ERRORS, ValueError):
            return False
        return True

    def cpu_seconds(self) -> float:
        """Return the CPU time of the living processes and of their finished children.

        macOS does not report that of finished children, although a build consists of little else. So if none is
        reported, and a process that was working has ended, the whole time since the last reading counts as work.
        """
        own = {}
        of_children = 0.0
        for process in self.find_processes():
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                own[process] = times.user + times.system
                of_children += times.children_user + times.children_system

        now = time.monotonic()
        if not of_children and self._working - own.keys():
            self._unreported_cpu += now - self._cpu_read_at
        self._cpu_read_at = now
        self._working = {process for process, used in own.items() if used >= _WORKING_CPU_SECONDS}
        return sum(own.values()) + of_children + self._unreported_cpu

    def end(self) -> None:
        """Send each process SIGTERM, wait a moment, and then send SIGKILL to any that remain.

        If some outlive that, the tree stays in the registry, and the next supervisor tries again.
        """
        if self._terminate() or self._kill():
            self._file.unlink(missing_ok=True)
        else:
            logger.debug("giving up on processes that outlive SIGKILL: %s", [each.pid for each in self._known])

    # On a busy machine one search can take longer than these two allow in all. So each starts its clock only after its
    # first signal. Each returns whether all the processes have ended.

    def _terminate(self) -> bool:
        processes = self._find_patiently()
        _send_signal(processes, signal.SIGTERM)
        terminated = set(processes)
        deadline = time.monotonic() + _TERMINATE_SECONDS
        delay = _FIRST_POLL_SECONDS
        while processes and time.monotonic() < deadline:
            time.sleep(delay)
            delay = min(2 * delay, _POLL_SECONDS)
            processes = self._find_patiently()
            _send_signal(processes - terminated, signal.SIGTERM)
            terminated |= processes
        return not processes

    def _kill(self) -> bool:
        processes = self._known
        _send_signal(processes, signal.SIGKILL)
        rounds = 1
        deadline = time.monotonic() + _KILL_SECONDS
        while processes and (rounds < _MIN_KILL_ROUNDS or time.monotonic() < deadline):
            time.sleep(_POLL_SECONDS)
            processes = self._find_patiently()
            _send_signal(processes, signal.SIGKILL)
            rounds += 1
        return not processes

    def _find_patiently(self) -> set[psutil.Process]:
        """A search opens files, so it fails while other threads hold all the descriptors that mdfleet may have."""
        for _ in range(_MAX_FAILED_SEARCHES):
            with contextlib.suppress(OSError):
                return self.find_processes()
            time.sleep(_POLL_SECONDS)
        return self.find_processes()


def end_orphans(registry: Path) -> None:
    """End the process trees that a killed mdfleet process left in `registry`."""

    def end_tree(name: str) -> None:
        logger.debug("ending the orphaned processes of %s", registry / name)
        ProcessTree(registry, name).end()

    # The trees are ended in parallel, because each may use up its grace period.
    with ThreadPoolExecutor(16, thread_name_prefix="orphans") as pool:
        list(pool.map(end_tree, files.list_folder(registry)))


def wait_for_git_processes(variable: str, value: str, seconds: float) -> None:
    """Wait up to `seconds` for the git processes that have this variable, but not for what their hooks started."""
    git_processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(*INSPECTION_ERRORS):
            if process.name() == "git" and process.environ().get(variable) == value:
                git_processes.append(process)
    deadline = time.monotonic() + seconds
    while any(git.is_running() and _is_alive(git) for git in git_processes) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@lru_cache(1)
def _recent_pids(_second: int) -> frozenset[int]:
    """List the processes. That is slow, so the trees that start within one second share the list."""
    return frozenset(psutil.pids())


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
        with contextlib.suppress(*INSPECTION_ERRORS):
            if os.getsid(process.pid) != root:
                continue
            if process.pid == root:
                belongs = abs(_start_time(process) - root_started) < _SAME_START_SECONDS
            else:
                belongs = root_started <= _start_time(process) and process.create_time() <= last_alive + 1
            if belongs:
                return root
    return None


def _recorded_processes(file: Path) -> set[psutil.Process]:
    """Return the processes that a registry file names, and that are still running."""
    found = set()
    for seen in files.read_json(file).get("seen", []):
        with contextlib.suppress(*INSPECTION_ERRORS):
            process = psutil.Process(seen["pid"])
            # After a restart of the machine, another process can have the same id and start equally long after boot.
            is_older_than_file = process.create_time() <= file.stat().st_mtime + 1
            if is_older_than_file and abs(_start_time(process) - seen["born"]) < _SAME_START_SECONDS:
                found.add(process)
    return found


def _identity(process: psutil.Process) -> dict[str, float]:
    return {"pid": process.pid, "born": _start_time(process)}


def _send_signal(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    """Signal processes. psutil checks each start time first, so a process that reuses an id is never hit."""
    # Parents come first, because a shell whose child died before it would go on to its next command.
    for process in sorted(processes, key=_birth_order):
        logger.debug("sending %s to process %d", number.name, process.pid)
        with contextlib.suppress(*INSPECTION_ERRORS):
            process.send_signal(number)


def _birth_order(process: psutil.Process) -> tuple[float, int]:
    try:
        return process.create_time(), process.pid
    except INSPECTION_ERRORS:
        return 0.0, process.pid


def _start_time(process: psutil.Process) -> float:
    """Return the seconds from boot to the process's start. Setting the clock does not change this figure."""
    return process.create_time() - psutil.boot_time()


def _is_alive(process: psutil.Process) -> bool:
    """A sandbox's last process flushes the whole disk as it exits. It has no command line by then, and runs no more."""
    try:
        if process.name() == "bwrap" and not process.cmdline():
            return False
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
