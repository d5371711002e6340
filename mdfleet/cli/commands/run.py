from __future__ import annotations

import contextlib
import logging
import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from mdfleet import words
from mdfleet.cli import common, supervising
from mdfleet.errors import MdfleetError
from mdfleet.store.board import Board

logger = logging.getLogger(__name__)


@click.command()
@common.queue_option
@click.option("--until-idle", is_flag=True, help="Exit when nothing more can be done: 0 if all is well, else 3.")
@supervising.until_option
@click.option("--log", type=click.Path(path_type=Path), hidden=True, help="The file that standard output goes to.")
def run(until_idle: bool, until: str | None, log: Path | None) -> None:
    """Supervise the queue: start agents, check their work, land it.

    On a terminal it shows the board of `watch`. Ctrl-C stops the agents and keeps their work; the next run goes on
    from there.

    \b
      mdfleet run
      mdfleet run --until-idle
      mdfleet run --until 07:00
    """
    board = common.open_user_session().board
    deadline = supervising.parse_deadline(until)
    try:
        unfinished = _supervise(board, deadline, until_idle, log)
    except (MdfleetError, OSError):
        raise
    except Exception:
        # The user cannot repeat hours of work with --verbose, so this traceback is always logged.
        logger.exception("the supervisor crashed")
        raise
    if until_idle and _print_what_is_left(board, unfinished):
        sys.exit(common.NOTHING_TO_DO)


def _print_what_is_left(board: Board, unfinished: dict[str, str]) -> bool:
    """Return whether any task is unfinished, or anything needs the user. An edit in `done/` is only a hint."""
    from mdfleet.reports import needs
    from mdfleet.reports.need import Kind
    from mdfleet.store.view import View

    for task_id, why in unfinished.items():
        common.say(f"{task_id} {why}")
    if not board.layout.present:
        return False
    found = needs.collect(View(board))
    common.print_section("Needs you", [words.one_line(need.text, 5000) for need in found])
    return bool(unfinished) or any(need.kind is not Kind.EDITED for need in found)


def _supervise(board: Board, deadline: float, until_idle: bool, log: Path | None) -> dict[str, str]:
    """Run a supervisor until it stops. Return why each unfinished task is not done."""
    from mdfleet.cli.render import live
    from mdfleet.notify.notifier import notifying
    from mdfleet.supervisor.loop import Supervisor
    from mdfleet.system.one_core import on_one_core

    with on_one_core(), live.show_board(board.layout) as show:
        print_event = partial(_print_event, show, log)
        board.listeners.append(lambda event: print_event(str(event)))
        supervisor = Supervisor(board, print_event, deadline)
        supervising.stop_on_signals(supervisor)
        with notifying(board, print_event, until_idle):
            return supervisor.run(until_idle)


def _print_event(show: Callable[[str], None], log: Path | None, text: str) -> None:
    """Print a line with the time, and rotate the log once it is too large."""
    with contextlib.suppress(OSError):  # A closed terminal must not keep the work from being saved.
        show(f"{time.strftime('%H:%M:%S')} " + text.replace("\n", "\n         "))
        if log and log.stat().st_size > supervising.MAX_LOG_BYTES:
            shutil.copy(log, log.with_suffix(".older"))
            os.truncate(log, 0)
