"""The mark by which a command's processes are known, after they have left its session and lost their parents.

A process inherits the mark in two forms, because `env -i` drops a variable and a daemon's new title overwrites it.

    Everywhere   The variable MDFLEET_MARK. macOS hides the environment of its own programs.
    On Linux     The soft value of RLIMIT_LOCKS. The kernel enforces no such limit, so programs leave it alone.
    Elsewhere    An open descriptor. It is lost below a program that closes the descriptors that it does not know.

A process that the user starts inherits none of these, whichever folder it works in.
Cluster nodes use this module too. See `cluster/program.py` for what it may import.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from mdfleet.system import files

# Any process may exit, or turn out to be another user's, while it is being inspected.
INSPECTION_ERRORS = (psutil.Error, OSError)

_VARIABLE = "MDFLEET_MARK"
_LOWEST_DESCRIPTOR = 64  # Shell scripts reuse the low numbers, and so would a program that merely reads the file.


class ProcessMark:
    """The mark of one command. `file` is the command's file in the registry, and has a random name."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._limit = int(files.digest(os.fsencode(file.name))[:15], 16)
        self._prlimit = _find_prlimit()
        self.can_be_lost = not self._prlimit

    @contextlib.contextmanager
    def popen_options(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        """Yield the options with which `Popen` starts a command that has the mark."""
        options = {"args": argv, "cwd": cwd, "env": {**env, _VARIABLE: self._file.name}}
        if self._prlimit:
            # `prlimit` replaces itself with the program. If there is none, `Popen` is left to raise its usual error.
            if _can_be_started(argv[0], cwd, env):
                options["args"] = [self._prlimit, f"--locks={self._limit}:", "--", *argv]
            yield options
            return
        with self._file.open("rb") as file:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR)
        try:
            yield {**options, "pass_fds": [descriptor]}
        finally:
            os.close(descriptor)

    def is_on(self, process: psutil.Process) -> bool:
        with contextlib.suppress(*INSPECTION_ERRORS):
            if process.environ().get(_VARIABLE) == self._file.name:
                return True
        with contextlib.suppress(*INSPECTION_ERRORS):
            if self.can_be_lost:
                return self._has_descriptor(process)
            return self._has_limit(process)
        return False

    def _has_limit(self, process: psutil.Process) -> bool:
        return sys.platform == "linux" and process.rlimit(psutil.RLIMIT_LOCKS)[0] == self._limit

    def _has_descriptor(self, process: psutil.Process) -> bool:
        if process.ppid() == os.getpid():
            return False  # Another command has a copy of every descriptor, from its fork until its exec.
        for opened in process.open_files():
            if opened.fd >= _LOWEST_DESCRIPTOR and os.path.basename(opened.path) == self._file.name:
                return True
        return False


@cache
def _find_prlimit() -> str | None:
    """Return util-linux's program for setting a limit, if a limit can serve as the mark.

    Popen's `preexec_fn` could set the limit too, but is unsafe in a process that has threads.
    """
    if sys.platform != "linux" or not hasattr(psutil, "RLIMIT_LOCKS"):
        return None
    _, hard_limit = psutil.Process().rlimit(psutil.RLIMIT_LOCKS)
    if hard_limit != psutil.RLIM_INFINITY:
        return None
    return shutil.which("prlimit") or shutil.which("prlimit", path=os.defpath)


def _can_be_started(program: str, cwd: Path, env: Mapping[str, str]) -> bool:
    candidates = [os.path.join(cwd, program)]
    if "/" not in program:
        candidates = [os.path.join(cwd, folder, program) for folder in os.get_exec_path(env)]
    return any(os.path.isfile(path) and os.access(path, os.X_OK) for path in candidates)
