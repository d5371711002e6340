"""Bringing what a command did into the audit trail, without keeping a person waiting for a huge queue's commit."""

from __future__ import annotations

import subprocess
import sys

import click

from mdfleet.cli import common
from mdfleet.store import supervisor_status
from mdfleet.store.audit import history as trail
from mdfleet.store.board import Board
from mdfleet.system.locks import Lock


def record(board: Board) -> None:
    """Commit now, or where that is dear see that another process will. The events are safe in the journal."""
    if not trail.is_large(board.layout):
        trail.commit(board)
    elif supervisor_status.read(board.layout) is None and not _next_in_line(board).is_held():
        argv = [sys.executable, "-P", "-m", "mdfleet", "--queue", str(board.layout.root), "audit"]
        nowhere = subprocess.DEVNULL
        subprocess.Popen(argv, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


@click.command(hidden=True)
def audit() -> None:
    """Commit the audit trail, unless another process is already waiting to."""
    common.only_people()
    board = common.open_board()
    place = _next_in_line(board)
    if place.take(timeout=0.1):  # a command holds it for an instant
        with trail.lock(board.layout):
            place.give_up()
        trail.commit(board)


def _next_in_line(board: Board) -> Lock:
    """Held by the process whose commit has yet to begin, and so will cover all that is in the journal."""
    return Lock(board.layout.private / "audit-next.lock")
