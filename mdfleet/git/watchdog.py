"""Waiting for a git process, within bounds.

Git runs the user's hooks, filters, signers and credential helpers, and any of them may hang. A fixed time limit would
also end a large checkout. So git is ended when it has been idle for too long, or has run for very long.
"""

from __future__ import annotations

import contextlib
import io
import os
import select
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

from mdfleet import words
from mdfleet.errors import BadInput, MdfleetError, ProcessKilled

if TYPE_CHECKING:
    import psutil

_POLL_SECONDS = 0.25
_IDLE_VARIABLE = "MDFLEET_GIT_TIMEOUT"
_IDLE_SECONDS = 60.0
_IDLE_SECONDS_WHEN_STOPPING = 2.0
_TOTAL_FACTOR = 60  # A busy git may run this many times as long as an idle one.
_MIN_CPU_SECONDS = 0.1  # Less than this does not count as work, because a loop that only sleeps uses a little too.
_TERMINATE_SECONDS = 2.0
_READ_BYTES = 64 * 1024
_MAX_PIPE_BYTES = 1024**2

_stop_conditions: list[Callable[[], bool]] = []


class GitHung(MdfleetError):
    """Git was ended because it made no progress."""


@contextlib.contextmanager
def impatient_when(is_stopping: Callable[[], bool]) -> Iterator[None]:
    """While `is_stopping` is true, every thread waits only for a git that is itself at work, as when it saves files."""
    _stop_conditions.append(is_stopping)
    try:
        yield
    finally:
        _stop_conditions.remove(is_stopping)


class Watchdog:
    """Watches one git process, which leads a session of its own.

    `is_done` says whether git has done its job and only waits for a hook, which gets a third of the usual time.
    """

    def __init__(self, process: subprocess.Popen[bytes], name: str, is_done: Callable[[], bool] | None = None) -> None:
        self._process = process
        self._name = name
        self._is_done = is_done
        self._last_check = time.monotonic()
        self._total = 0.0
        self._idle = 0.0
        self._cpu_seconds = 0.0
        self._has_printed = False

    def communicate(self, stdin: bytes = b"") -> tuple[bytes, bytes]:
        """Wait for git to exit, and return its stdout and stderr. Its background processes are not waited for."""
        with contextlib.closing(_Pipes(self._process, stdin)) as pipes:
            try:
                while self._process.poll() is None:
                    if pipes.transfer(_POLL_SECONDS):
                        self._has_printed = True
                    self.check()
            finally:
                self._end()
            return pipes.finish()

    def check(self) -> None:
        """Call this often while waiting. If git hangs, end it and raise GitHung, or ProcessKilled at a stop."""
        now = time.monotonic()
        if now - self._last_check < _POLL_SECONDS:
            return
        step = min(now - self._last_check, 4 * _POLL_SECONDS)  # A longer gap means that the machine was asleep.
        self._last_check = now
        self._total += step
        self._idle += step
        limit = _idle_limit()
        if self._is_done and self._is_done():
            limit /= 3
        stopping = _is_stopping()
        if self._has_printed and not stopping:
            self._idle = 0.0
        self._has_printed = False
        is_worth_a_look = self._idle >= min(limit / 2, 1)  # Looking at the processes is slow.
        if is_worth_a_look and self._has_worked(only_git=stopping):
            self._idle = 0.0

        if stopping and self._idle > _IDLE_SECONDS_WHEN_STOPPING:
            self._end()
            raise ProcessKilled(f"{self._name} was ended, because mdfleet is stopping")
        if self._idle > limit or self._total > limit * _TOTAL_FACTOR:
            waited_for = words.one_line(words.without_credentials(self._youngest_command()), 120)
            self._end()
            raise GitHung(
                f"{self._name} hung{waited_for}, and was ended after {words.duration(self._total)}",
                "A hook, filter, signer or credential helper may be waiting for input. "
                f"If it only needs longer, set {_IDLE_VARIABLE} to more seconds than {_idle_limit():g}.",
            )

    def _has_worked(self, only_git: bool) -> bool:
        """Whether git, or unless `only_git` anything that it started, has been at work since this was last true."""
        import psutil

        cpu_seconds = 0.0
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                is_git = process.name().startswith("git")
                # On a busy machine or a slow disk, git uses little CPU although it does not wait for another program.
                # macOS reports every process as running, so there only the CPU time counts.
                if (
                    is_git
                    and not psutil.MACOS
                    and process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
                ):
                    return True
                if is_git or not only_git:
                    times = process.cpu_times()
                    cpu_seconds += times.user + times.system + times.children_user + times.children_system
        has_worked = cpu_seconds >= self._cpu_seconds + _MIN_CPU_SECONDS
        if has_worked or cpu_seconds < self._cpu_seconds:
            self._cpu_seconds = cpu_seconds
        return has_worked

    def _youngest_command(self) -> str:
        import psutil

        for process in reversed(self._family()[1:]):
            with contextlib.suppress(psutil.Error):
                return f", waiting for `{' '.join(process.cmdline())}`"
        return ""

    def _family(self) -> list[psutil.Process]:
        """Git and its descendants, parents first."""
        import psutil  # This import is slow, and most git commands end before it is needed.

        try:
            git = psutil.Process(self._process.pid)
            return [git, *git.children(recursive=True)]
        except psutil.Error:
            return []

    def _end(self) -> None:
        """End a git that is still running, and all that it started. On SIGTERM git removes its lock files."""
        if self._process.poll() is not None:
            return
        import psutil

        family = self._family()
        for number in (signal.SIGTERM, signal.SIGKILL):
            for process in family:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_TERMINATE_SECONDS)


class WatchedOutput(io.RawIOBase):
    """The stdout of a git that answers one request after another. Each wait for it is bounded."""

    def __init__(self, process: subprocess.Popen[bytes], name: str) -> None:
        assert process.stdout
        self._process = process
        self._name = name
        self._stdout = process.stdout
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stdout.fileno()

    def readinto(self, buffer: Any) -> int:
        watchdog = Watchdog(self._process, self._name)
        while not self._poll.poll(_POLL_SECONDS * 1000):
            watchdog.check()
        return os.readv(self.fileno(), [buffer])

    def close(self) -> None:
        self._stdout.close()
        super().close()


class _Pipes:
    """Feeds a process its input, and collects its output."""

    def __init__(self, process: subprocess.Popen[bytes], stdin: bytes) -> None:
        assert process.stdout and process.stderr
        self._process = process
        self._selector = selectors.PollSelector()
        self._stdin = process.stdin
        self._unwritten = memoryview(stdin)
        self._stdout = bytearray()
        self._stderr = bytearray()
        if process.stdin:
            self._selector.register(process.stdin, selectors.EVENT_WRITE)
        self._selector.register(process.stdout, selectors.EVENT_READ, self._stdout)
        self._selector.register(process.stderr, selectors.EVENT_READ, self._stderr)

    def transfer(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for a pipe to be ready. Return whether one was."""
        if not self._selector.get_map():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout)
            return False
        ready = self._selector.select(timeout)
        for key, _ in ready:
            if key.fileobj is self._stdin:
                self._write()
                continue
            chunk = os.read(key.fd, _READ_BYTES)
            if not chunk:
                self._selector.unregister(key.fileobj)
            key.data.extend(chunk)
        del self._stderr[:-_MAX_PIPE_BYTES]  # A hook may print without end.
        return bool(ready)

    def finish(self) -> tuple[bytes, bytes]:
        """Return all the output of a process that has exited."""
        for _ in range(_MAX_PIPE_BYTES // _READ_BYTES + 2):  # A job that a hook left could write for ever.
            if not self.transfer(0):
                break
        if self._process.stderr and self._process.stderr in self._selector.get_map():
            _discard_in_background(self._process.stderr)
        return bytes(self._stdout), bytes(self._stderr)

    def close(self) -> None:
        for pipe in filter(None, [self._stdin, self._process.stdout, self._process.stderr]):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()

    def _write(self) -> None:
        assert self._stdin
        try:
            written = os.write(self._stdin.fileno(), self._unwritten[: select.PIPE_BUF])
        except BrokenPipeError:
            written = len(self._unwritten)
        self._unwritten = self._unwritten[written:]
        if not self._unwritten:
            self._selector.unregister(self._stdin)
            with contextlib.suppress(BrokenPipeError):
                self._stdin.close()


def _discard_in_background(pipe: IO[bytes]) -> None:
    """A hook has left a job running. If nobody read this pipe, the job would die when it next printed."""
    with contextlib.suppress(OSError):
        command = "exec 3<&0; cat <&3 >/dev/null 2>&1 &"
        subprocess.run(command, shell=True, stdin=pipe, cwd="/", env={}, start_new_session=True, check=False)


def _is_stopping() -> bool:
    return any(is_stopping() for is_stopping in list(_stop_conditions))


def _idle_limit() -> float:
    text = os.environ.get(_IDLE_VARIABLE) or _IDLE_SECONDS
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{_IDLE_VARIABLE} is {text!r}", "Set it to a number of seconds.") from None
