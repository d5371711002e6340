"""A git command that stays to answer many requests. A request costs a twentieth of starting git."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

from mdfleet.errors import Killed
from mdfleet.git.command import NO_HOOKS, Git

T = TypeVar("T")
MARK = "mdfleet.batch=true"  # in its command line, so that it does not pass for a git that is at work on the files
# It is replaced this soon, so that it holds no deleted pack open and never lingers in an idle supervisor.
_SECONDS = 2.0
_REQUESTS = 400  # and before its warnings, which are read only at its end, could fill their pipe


class BatchProcess:
    """Safe to share between threads. The command ends with its input, and so with us."""

    def __init__(self, repository: Path, *args: str) -> None:
        # In the checkout, since a partial clone's remote may be a path from there.
        self._git = Git(repository, (*NO_HOOKS, "-c", MARK, f"--git-dir={repository.absolute() / '.git'}"))
        self._args = args
        self._lock = threading.RLock()
        self._process: Any = None
        self._asked = 0

    def ask(self, request: str, read: Callable[[IO[bytes]], T]) -> T:
        """`read` takes the whole answer, and raises EOFError if that is cut short."""
        try:
            return self._ask(request, read)
        except Killed:  # perhaps long before it was asked
            return self._ask(request, read)

    def _ask(self, request: str, read: Callable[[IO[bytes]], T]) -> T:
        with self._lock:
            if self._asked >= _REQUESTS:
                self._end(self._process)
            process = self._process or self._start()
            self._asked += 1
            try:
                process.stdin.write(os.fsencode(request))
                process.stdin.flush()
                return read(process.stdout)
            except (BrokenPipeError, EOFError):
                complaint = self._end(process)
                raise self._git.failure(self._args, process.returncode, complaint) from None
            except BaseException:  # or the rest of this answer would be taken for the next
                self._end(process)
                raise

    def _start(self) -> Any:
        self._process = self._git.start(*self._args)
        timer = threading.Timer(_SECONDS, self._end, [self._process])
        timer.daemon = True
        timer.start()
        return self._process

    def _end(self, process: Any) -> str:
        with self._lock:
            if process is not self._process:
                return ""
            self._process, self._asked = None, 0
            with contextlib.suppress(BrokenPipeError):
                process.stdin.flush()
            return os.fsdecode(process.communicate()[1])


def line(output: IO[bytes]) -> str:
    if not (found := output.readline()).endswith(b"\n"):
        raise EOFError
    return os.fsdecode(found[:-1])
