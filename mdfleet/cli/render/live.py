"""Shows the live board on the terminal's alternate screen, and prints the events to the scrollback on leaving it."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from mdfleet import words
from mdfleet.cli.common import say
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

    from mdfleet.reports.live_status import LiveStatus

logger = logging.getLogger(__name__)

_RESIZE_POLL_SECONDS = 0.2
_MAX_SCROLLBACK_EVENTS = 20_000
_LOCAL_MODES = 3  # an index into the list that `termios.tcgetattr` returns


def refresh_interval(cpu_seconds: float) -> float:
    """The seconds to wait after a refresh that took this long: enough to use a twentieth of a core, from 1 to 10."""
    return min(max(1, 20 * cpu_seconds), 10)


def has_screen() -> bool:
    """False for a pipe, a dumb terminal and a background job."""
    if not sys.stdout.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        return False
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:  # This is not the process's controlling terminal, so job control does not apply to it.
        return True


def read_status(board: Board) -> LiveStatus:
    from mdfleet.reports import live_status

    if not board.layout.present:
        raise locate.vanished_error(board.layout)
    return live_status.read_live_status(board)


@contextlib.contextmanager
def show_board(layout: Layout) -> Iterator[Callable[[str], None]]:
    """Show the live board. Yields a function that adds an event to it, or prints the event if there is no screen."""
    if not sys.stdout.isatty():
        yield say
        return
    live_board = _LiveBoard(Board(layout))  # The drawing thread has its own Board, so that no caches are shared.
    previous_handler = signal.signal(signal.SIGTSTP, live_board.suspend)
    threading.Thread(target=live_board.run, name="board", daemon=True).start()
    try:
        yield live_board.add_event
    finally:
        live_board.close()
        signal.signal(signal.SIGTSTP, previous_handler)


class _LiveBoard:
    """Draws the board while this process is in the foreground, and prints plain lines at all other times."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._recent_events: deque[str] = deque(maxlen=100)
        self._unprinted_events: deque[str] = deque(maxlen=_MAX_SCROLLBACK_EVENTS)
        self._closed = threading.Event()
        self._terminal_lock = threading.RLock()
        self._live: Live | None = None  # set while the alternate screen is in use
        self._restore_terminal = contextlib.ExitStack()

    def add_event(self, text: str) -> None:
        """Never wait for the drawing thread here, or a terminal stopped with Ctrl-S would stop the fleet."""
        self._recent_events.append(text)
        self._unprinted_events.append(text)
        if self._closed.is_set():
            self._leave_screen()

    def close(self) -> None:
        self._closed.set()
        self._leave_screen()

    def suspend(self, *_: object) -> None:
        """Handle Ctrl-Z. After `fg`, the drawing thread brings the board back."""
        with self._terminal_lock:
            self._leave_screen()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self.suspend)

    def run(self) -> None:
        """Run the drawing thread. If drawing fails, later events are printed as plain lines."""
        try:
            self._draw_until_closed()
        except (OSError, termios.error):
            logger.debug("The terminal is gone", exc_info=True)
        finally:
            self.close()

    def _draw_until_closed(self) -> None:
        next_refresh = 0.0
        drawn_size = None
        while not self._closed.is_set():
            if not has_screen():
                self._leave_screen()
            elif time.monotonic() >= next_refresh or os.get_terminal_size() != drawn_size or self._live is None:
                cpu_before = time.thread_time()
                drawn_size = os.get_terminal_size()
                self._draw(drawn_size.columns or 80, drawn_size.lines or 24)
                next_refresh = time.monotonic() + refresh_interval(time.thread_time() - cpu_before)
            self._closed.wait(_RESIZE_POLL_SECONDS)

    def _draw(self, width: int, height: int) -> None:
        text = self._render(width, height)
        with self._terminal_lock:
            if self._closed.is_set() or not has_screen():
                return
            if self._live is None:
                self._live = self._restore_terminal.enter_context(_alternate_screen())
            self._live.console.size = (width, height)
            self._live.update(text, refresh=True)

    def _render(self, width: int, height: int) -> Text:
        from rich.text import Text

        from mdfleet.cli.render import frame

        try:
            status = read_status(self._board)
        except (MdfleetError, OSError) as error:
            return Text(words.printable(str(error)), "yellow")
        return Text("\n").join(frame.draw(status, list(self._recent_events.copy()), width, height))

    def _leave_screen(self) -> None:
        with self._terminal_lock, contextlib.suppress(OSError, termios.error):
            self._live = None
            self._restore_terminal.close()
            if len(self._unprinted_events) == _MAX_SCROLLBACK_EVENTS:
                say("Earlier events are in the audit trail: `git log` in the queue.")
            while self._unprinted_events:
                say(self._unprinted_events.popleft())


@contextlib.contextmanager
def _alternate_screen() -> Iterator[Live]:
    from rich.console import Console
    from rich.live import Live

    console = Console(markup=False, highlight=False, emoji=False, force_terminal=True, force_interactive=True)
    live = Live(console=console, screen=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    with _echo_off(), live:
        yield live


@contextlib.contextmanager
def _echo_off() -> Iterator[None]:
    """Keep typed keys from being printed over the board."""
    original = termios.tcgetattr(sys.stdout)
    silent = termios.tcgetattr(sys.stdout)
    silent[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(sys.stdout, termios.TCSANOW, silent)
    try:
        yield
    finally:
        if has_screen():  # TCSAFLUSH discards the keys that were typed unseen, which must not reach the shell.
            termios.tcsetattr(sys.stdout, termios.TCSAFLUSH, original)
