"""Runs one command to its end, with line-by-line output and a time limit, and leaves none of its processes behind.

Cluster nodes run their commands with this module too. See `cluster/program.py` for what it may import.
"""

from __future__ import annotations

import contextlib
import logging
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet import words
from mdfleet.errors import is_shortage

if TYPE_CHECKING:
    from mdfleet.system.process_tree import ProcessTree

POLL_SECONDS = 0.2
TAIL_LENGTH = 16_000
NOT_FOUND = 127  # A shell exits with this code when it cannot find a program.

_MAX_LINE_BYTES = 4 * 1024 * 1024
_READ_SIZE = 64 * 1024
_MAX_PIPE_BYTES = 1024 * 1024
_INTERRUPT_GRACE_SECONDS = 3.0
_TOTAL_POLLS_PER_SECOND = 40
_MAX_POLL_SECONDS = 1.5
_MAX_POLL_DELAY_SECONDS = 0.8

logger = logging.getLogger(__name__)
_active_trees: set[ProcessTree] = set()


@dataclass(frozen=True)
class ProcessResult:
    """How a command ended."""

    code: int
    seconds: float
    tail: str  # The last part of the command's output.
    timed_out: bool = False
    stopped: bool = False
    started: bool = True

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out and not self.stopped

    def __str__(self) -> str:
        if self.timed_out:
            return f"timed out after {words.duration(self.seconds)}"
        if self.code < 0:
            return f"was killed by signal {-self.code}"
        return f"exited with {self.code}"


class RunningProcess:
    """The time and CPU that a running command has used, for `should_stop` to judge by."""

    def __init__(self, tree: ProcessTree) -> None:
        self.cpu_seconds = tree.cpu_seconds
        self._last_reading = time.monotonic()
        self._elapsed = 0.0

    @property
    def elapsed(self) -> float:
        """Seconds since the start. Every poll reads this value, so a long gap means system sleep and is left out."""
        now = time.monotonic()
        longest_gap = _poll_interval() + _MAX_POLL_DELAY_SECONDS
        self._elapsed += min(now - self._last_reading, longest_gap)
        self._last_reading = now
        return self._elapsed


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    registry: Path,
    timeout: float,
    on_line: Callable[[str, bool], None],
    should_stop: Callable[[RunningProcess], bool],
    stdin: str = "",
    pass_fds: Sequence[int] = (),
    wrappers: int = 0,
) -> ProcessResult:
    """Run a command, and then end every process that it started, even if a callback raises.

    `on_line` gets each line of output and whether it came from stderr. `should_stop` is called at every poll.
    `registry` is the folder in which the command is recorded while it runs; see `ProcessTree`.
    `wrappers` is how many processes stand above the program that is to be interrupted, as those of a sandbox do.
    """
    from mdfleet.system.process_tree import ProcessTree  # This import is late because it loads psutil.

    tree = ProcessTree(registry)
    running = RunningProcess(tree)
    # Unlike a pipe, a file cannot block this process when the command does not read its input.
    with tempfile.TemporaryFile(dir=registry.parent) as input_file:
        input_file.write(stdin.encode(errors="replace"))
        input_file.seek(0)
        try:
            child = tree.start(argv, cwd=cwd, env=env, stdin=input_file.fileno(), pass_fds=pass_fds)
        except (OSError, ValueError) as error:
            tree.end()
            if is_shortage(error):  # The command is not at fault, so it gets no result.
                raise
            message = f"could not start {argv[0]}: {getattr(error, 'strerror', error)}"
            logger.debug("%s", message)
            return ProcessResult(NOT_FOUND, 0.0, message, started=False)

    with child, selectors.DefaultSelector() as selector:
        watcher = _ChildWatcher(child, tree, _LineReader(child, selector, on_line), wrappers)
        _active_trees.add(tree)
        try:
            watcher.wait(running, timeout, should_stop)
        finally:
            _active_trees.discard(tree)
            try:
                tree.end()
            finally:
                child.kill()  # Otherwise, leaving the `with` block would wait for it.
        watcher.output.drain()

    result = ProcessResult(child.returncode, running.elapsed, watcher.output.tail, watcher.timed_out, watcher.stopped)
    logger.debug("process %d %s (ran for %.2f s, stopped: %s)", child.pid, result, result.seconds, result.stopped)
    return result


def _poll_interval() -> float:
    """Seconds between polls of one command. With many commands each is polled less often, so waiting stays cheap."""
    interval = len(_active_trees) / _TOTAL_POLLS_PER_SECOND
    return min(max(interval, POLL_SECONDS), _MAX_POLL_SECONDS)


@dataclass
class _ChildWatcher:
    """Waits for a child process, and interrupts it when it times out or is told to stop."""

    child: subprocess.Popen[bytes]
    tree: ProcessTree
    output: _LineReader
    wrappers: int
    timed_out: bool = False
    stopped: bool = False

    def wait(self, running: RunningProcess, timeout: float, should_stop: Callable[[RunningProcess], bool]) -> None:
        last_poll = 0.0
        while True:
            self.output.read(max(last_poll + _poll_interval() - running.elapsed, 0))
            if self.child.poll() is not None:
                return
            elapsed = running.elapsed
            if elapsed - last_poll < _poll_interval():
                continue
            last_poll = elapsed
            self.tree.record_alive()
            timed_out = elapsed > timeout
            stopped = should_stop(running)
            if (timed_out or stopped) and self.child.poll() is None:
                self.timed_out = timed_out
                self.stopped = stopped
                self._interrupt()
                return

    def _interrupt(self) -> None:
        """Send SIGINT first, because agents answer that signal by reporting their final usage."""
        self.tree.find_processes()  # The tree must see the descendants while their parent is still alive.
        if not self.wrappers or not self.tree.interrupt_descendant(self.wrappers):
            self.child.send_signal(signal.SIGINT)
        deadline = time.monotonic() + _INTERRUPT_GRACE_SECONDS
        while self.child.poll() is None and time.monotonic() < deadline:
            self.output.read(0.05)


class _LineReader:
    """Splits a child's stdout and stderr into lines. A very long line is cut, so memory stays bounded."""

    def __init__(
        self, child: subprocess.Popen[bytes], selector: selectors.BaseSelector, on_line: Callable[[str, bool], None]
    ) -> None:
        assert child.stdout and child.stderr
        self.tail = ""
        self._child = child
        self._selector = selector
        self._on_line = on_line
        for stream in (child.stdout, child.stderr):
            selector.register(stream, selectors.EVENT_READ, data=bytearray())

    def read(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for output, and pass it on. Return whether there was any."""
        if not self._selector.get_map():  # The child has closed both streams.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
            return False
        ready = self._selector.select(timeout)
        for key, _ in ready:
            self._read_stream(key)
        return bool(ready)

    def drain(self) -> None:
        """Pass on as much as the pipes can hold and no more, because a process that escaped could write for ever."""
        for _ in range(_MAX_PIPE_BYTES // _READ_SIZE + 1):
            if not self.read(0):
                return

    def _read_stream(self, key: selectors.SelectorKey) -> None:
        partial_line: bytearray = key.data
        is_stderr = key.fileobj is self._child.stderr
        chunk = os.read(key.fd, _READ_SIZE)
        if not chunk:
            self._selector.unregister(key.fileobj)
            if partial_line:
                chunk = b"\n"
        *line_ends, remainder = chunk.split(b"\n")
        for line_end in line_ends:
            self._on_line((partial_line + line_end).decode(errors="replace"), is_stderr)
            partial_line.clear()
        partial_line += remainder[: _MAX_LINE_BYTES - len(partial_line)]
        self.tail = (self.tail + chunk.decode(errors="replace"))[-TAIL_LENGTH:]
