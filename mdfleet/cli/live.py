"""The live board on a terminal. It borrows the alternate screen, and hands the events to the scrollback on leaving."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mdfleet import words
from mdfleet.cli.common import say
from mdfleet.config import locate
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board

if TYPE_CHECKING:
    from mdfleet.reports.live_status import LiveStatus

_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"  # the alternate screen, with no cursor
_TICK = 0.2  # between looks at the screen's size
_KEPT = 20_000  # events held for the scrollback
_LOCAL_MODES = 3  # in what `tcgetattr` returns


def pause_after(cpu_seconds: float) -> float:
    """A second between looks, or on a huge queue as long as keeps them to a twentieth of a core."""
    return min(max(1, 20 * cpu_seconds), 10)


def has_screen() -> bool:
    """False for a pipe, and for a job in the background, whose terminal belongs to another."""
    if not sys.stdout.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        return False
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:  # not our controlling terminal, so no shell hands it from job to job
        return True


@contextlib.contextmanager
def showing(board: Board) -> Iterator[Callable[[str], None]]:
    """Yields the function that tells an event: on the board, or as a plain line where there can be none."""
    if not sys.stdout.isatty():
        yield say
        return
    screen = _Screen(Board(board.layout))  # a board's caches are best left to one thread
    before = signal.signal(signal.SIGTSTP, screen.suspend)
    painter = threading.Thread(target=screen.keep_painting, name="board", daemon=True)
    painter.start()
    try:
        yield screen.tell
    finally:
        screen.close()
        signal.signal(signal.SIGTSTP, before)


class _Screen:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._recent: deque[str] = deque(maxlen=100)
        self._owed: deque[str] = deque(maxlen=_KEPT)  # to the scrollback
        self._closed = threading.Event()
        self._lock = threading.RLock()  # over the terminal
        self._modes: list[Any] | None = None  # the terminal's own, for as long as we have it
        self._painted: dict[int, str] = {}

    def tell(self, text: str) -> None:
        """Never waits for the board, so that a terminal on hold does not hold up the fleet."""
        self._recent.append(text)
        self._owed.append(text)
        if self._closed.is_set():
            self._leave()

    def close(self) -> None:
        self._closed.set()
        self._leave()

    def suspend(self, *_: object) -> None:
        """Ctrl-Z. The board comes back with `fg`."""
        with self._lock:
            self._leave()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self.suspend)

    def keep_painting(self) -> None:
        """Whatever goes wrong here, the events go on as plain lines."""
        try:
            with contextlib.suppress(OSError, termios.error):  # the terminal has gone
                self._follow()
        finally:
            self.close()

    def _follow(self) -> None:
        due, size = 0.0, None
        while not self._closed.is_set():
            if not has_screen():
                self._leave()
            elif time.monotonic() >= due or size != os.get_terminal_size() or self._modes is None:
                began, last, size = time.thread_time(), size, os.get_terminal_size()
                self._paint(self._lines(size.columns or 80, size.lines or 24), afresh=size != last)
                due = time.monotonic() + pause_after(time.thread_time() - began)
            self._closed.wait(_TICK)

    def _lines(self, width: int, height: int) -> list[str]:
        from rich.console import Console
        from rich.text import Text

        from mdfleet.cli import frame

        try:
            lines = frame.draw(look(self._board), list(self._recent.copy()), width, height)
        except (MdfleetError, OSError) as trouble:
            lines = [Text(words.printable(str(trouble)), "yellow")]
        console = Console(markup=False, highlight=False, emoji=False, width=width, height=height)
        with console.capture() as captured:
            console.print(Text("\n").join(lines))
        return captured.get().split("\n")[:-1][:height]

    def _paint(self, lines: list[str], afresh: bool) -> None:
        """Only the lines that have changed are sent."""
        with self._lock:
            if self._closed.is_set() or not has_screen():
                return
            start = ""
            if self._modes is None:
                self._modes, quiet = termios.tcgetattr(sys.stdout), termios.tcgetattr(sys.stdout)
                quiet[_LOCAL_MODES] &= ~termios.ECHO  # a typed key would smear the board
                termios.tcsetattr(sys.stdout, termios.TCSANOW, quiet)
                start, afresh = _ENTER, True
            if afresh:
                start, self._painted = f"{start}\x1b[2J", {}
            rows = dict.fromkeys(self._painted, "") | dict(enumerate(lines, 1))
            changed = (f"\x1b[{row};1H\x1b[2K{line}" for row, line in rows.items() if self._painted.get(row) != line)
            print(start + "".join(changed), end="", flush=True)
            self._painted = rows

    def _leave(self) -> None:
        with self._lock, contextlib.suppress(OSError, termios.error):
            modes, self._modes = self._modes, None
            if modes:
                print(_LEAVE, end="", flush=True)
                if has_screen():  # what was typed unseen must not reach the shell
                    termios.tcsetattr(sys.stdout, termios.TCSAFLUSH, modes)
            if len(self._owed) == _KEPT:
                say("Earlier events are in the audit trail: `git log` in the queue.")
            while self._owed:
                say(self._owed.popleft())


def look(board: Board) -> LiveStatus:
    from mdfleet.reports import live_status

    if not board.layout.present:
        raise locate.vanished(board.layout)
    return live_status.take(board)
