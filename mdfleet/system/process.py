"""Running one command to its end: output by the line, a time limit, and no survivors."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.system.process_tree import MARK, ProcessTree

TICK = 0.2
MAX_LINE = 4 * 1024 * 1024
_CHUNK = 64 * 1024
_LARGEST_PIPE = 1024 * 1024
_GRACE = 3.0
_LOOKS_A_SECOND = 40  # at all commands together
_SLOWEST = 1.5
_LONGEST_GAP = 0.8  # past the time for a look
TAIL = 16_000
_under_way: set[ProcessTree] = set()


@dataclass(frozen=True)
class Ended:
    code: int
    seconds: float
    tail: str  # the end of its output
    timed_out: bool = False
    stopped: bool = False
    started: bool = True

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out and not self.stopped

    def __str__(self) -> str:
        if self.timed_out:
            return f"timed out after {words.duration(self.seconds)}"
        return f"was killed by signal {-self.code}" if self.code < 0 else f"exited with {self.code}"


class Running:
    def __init__(self, family: ProcessTree) -> None:
        self.cpu_seconds = family.cpu_seconds
        self._looked = time.monotonic()
        self._awake = 0.0

    @property
    def awake(self) -> float:
        """Seconds so far. We look often, so a long gap is the machine sleeping, and does not count."""
        now = time.monotonic()
        self._awake += min(now - self._looked, _pace() + _LONGEST_GAP)
        self._looked = now
        return self._awake


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    registry: Path,
    timeout: float,
    on_line: Callable[[str, bool], None],
    should_stop: Callable[[Running], bool],
    stdin: str = "",
) -> Ended:
    """`on_line` gets each line and whether it is from stderr. `should_stop` is asked at each look; see `_pace`."""
    family = ProcessTree(registry)
    running = Running(family)
    # A file as stdin ends by itself, and cannot block us as an unread pipe would.
    with tempfile.TemporaryFile(dir=registry.parent) as source:
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        pipe = subprocess.PIPE
        env = {**env, MARK: family.mark, "PWD": str(cwd)}
        try:
            child = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=source, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            family.end()
            return Ended(127, 0.0, f"could not start {argv[0]}: {getattr(error, 'strerror', error)}", started=False)
    with child, selectors.DefaultSelector() as selector:
        output = _Output(child, selector, on_line)
        timed_out = stopped = False
        try:
            family.started(child.pid)
            _under_way.add(family)
            asked = 0.0
            while not (timed_out or stopped) and output.pump(max(asked + _pace() - running.awake, 0)):
                if (now := running.awake) - asked >= _pace():
                    family.still_alive()
                    asked, timed_out, stopped = now, now > timeout, should_stop(running)
            if child.poll() is None:
                family.members()
                child.send_signal(signal.SIGINT)  # agents answer this one with their final usage
                deadline = time.monotonic() + _GRACE
                while time.monotonic() < deadline and output.pump(0.05):
                    pass
            else:
                timed_out = stopped = False
        finally:
            _under_way.discard(family)
            family.end()
            child.kill()
        output.drain()
    return Ended(child.returncode, running.awake, output.tail, timed_out, stopped)


def _pace() -> float:
    """Seconds between looks at one command. With many, each is looked at less often, so that waiting stays cheap."""
    return min(max(TICK, len(_under_way) / _LOOKS_A_SECOND), _SLOWEST)


class _Output:
    """Splits a child's two streams into lines. A line over MAX_LINE is cut, so memory stays bounded."""

    def __init__(
        self, child: subprocess.Popen[bytes], selector: selectors.BaseSelector, on_line: Callable[[str, bool], None]
    ) -> None:
        assert child.stdout and child.stderr
        self._child, self._selector, self._on_line = child, selector, on_line
        self.tail = ""
        for stream in (child.stdout, child.stderr):
            selector.register(stream, selectors.EVENT_READ, bytearray())

    def pump(self, timeout: float) -> bool:
        """Pass on what comes within `timeout`. False once the child has exited."""
        if self._selector.get_map():
            self._read(timeout)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
        return self._child.poll() is None

    def drain(self) -> None:
        """Pass on what the pipes can hold, however long that takes, and no more: an escapee could write for ever."""
        for _ in range(_LARGEST_PIPE // _CHUNK + 1):
            if not (self._selector.get_map() and self._read(0)):
                return

    def _read(self, timeout: float) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            chunk = os.read(key.fd, _CHUNK)
            pending: bytearray = key.data
            if not chunk:
                self._selector.unregister(key.fileobj)
                chunk = b"\n" if pending else b""
            *whole, rest = chunk.split(b"\n")
            for end in whole:
                self._on_line((pending + end).decode(errors="replace"), key.fileobj is self._child.stderr)
                pending.clear()
            pending += rest[: MAX_LINE - len(pending)]
            self.tail = (self.tail + chunk.decode(errors="replace"))[-TAIL:]
        return bool(ready)
