"""`watch`."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Callable

import click

from mdfleet import words
from mdfleet.cli import live
from mdfleet.cli.common import open_board, queue_option, say
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board

_EARLIER = 5  # commits of the audit trail to begin with


@click.command()
@queue_option
def watch() -> None:
    """Show a live board: questions, agents, merge queue and budget.

    It only reads, and Ctrl-C leaves the fleet running. Piped, it prints how things stand, then a line for each event.

    \b
      mdfleet watch
      mdfleet watch | grep blocked
    """
    from mdfleet.cli import frame

    board = open_board()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not live.has_screen():
        for line in frame.plain(live.look(board)):
            say(words.one_line(line, 1000))
    with contextlib.suppress(KeyboardInterrupt), live.showing(board) as tell:
        _follow(board, tell)


def _follow(board: Board, tell: Callable[[str], None]) -> None:
    """Events, and the notices too where no board shows them."""
    from mdfleet.reports.trail import Follower

    trail, standing = Follower(board, _EARLIER), list[str]()
    while True:
        began = time.thread_time()
        try:
            for event in trail.news():
                tell(f"{_clock(event.time)} {event}")
            notices = [] if live.has_screen() else live.look(board).notices
        except MdfleetError as trouble:
            notices = [str(trouble)]
        for notice in notices:
            if notice not in standing:
                tell(f"{_clock(time.time())} {words.one_line(notice, 1000)}")
        standing = notices
        time.sleep(live.pause_after(time.thread_time() - began))


def _clock(moment: float) -> str:
    """With the date, unless that is today's."""
    return words.moment(moment).removeprefix(time.strftime("%Y-%m-%d "))
