from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Callable

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.cli.render import live
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board

_BACKLOG_COMMITS = 5


@click.command()
@common.queue_option
def watch() -> None:
    """Show a live board: questions, agents, merge queue and budget.

    It only reads, and Ctrl-C leaves the fleet running. Piped, it prints how things stand, then a line for each event.

    \b
      mdfleet watch
      mdfleet watch | grep blocked
    """
    from mdfleet.cli.render import frame

    board = common.open_session().board
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not live.has_screen():
        for line in frame.plain_lines(live.read_status(board)):
            common.say(words.one_line(line, 1000))
    with contextlib.suppress(KeyboardInterrupt), live.show_board(board.layout) as show_event:
        _follow(board, show_event)


def _follow(board: Board, show_event: Callable[[str], None]) -> None:
    """Show each new event until interrupted. Without a screen, also show new notices and checks."""
    from mdfleet.cli.render import merge_queue_table
    from mdfleet.store.audit.reader import AuditFollower

    follower = AuditFollower(board.layout, _BACKLOG_COMMITS)
    previous_notices: list[str] = []
    while True:
        cpu_before = time.thread_time()
        notices = []
        try:
            for entry in follower.poll():
                show_event(f"{_timestamp(entry.time)} {entry.event}")
            if not live.has_screen():
                status = live.read_status(board)
                notices = status.notices + merge_queue_table.running_checks(status.landing)
        except MdfleetError as error:
            notices = [str(error)]
        for notice in notices:
            if notice not in previous_notices:
                show_event(f"{_timestamp(time.time())} {words.one_line(notice, 1000)}")
        previous_notices = notices
        time.sleep(live.refresh_interval(time.thread_time() - cpu_before))


def _timestamp(moment: float) -> str:
    """The time, with the date unless that is today."""
    return words.local_time(moment).removeprefix(time.strftime("%Y-%m-%d "))
