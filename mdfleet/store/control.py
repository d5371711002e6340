"""Requests to pause, resume or stop the supervisor. They are kept in a file, so they survive a restart."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass, replace

from mdfleet.config.layout import Layout
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files


@dataclass(frozen=True)
class Control:
    """The contents of `control.json`."""

    paused_by: str | None = None
    resumed: float = 0.0  # when the queue was last resumed
    stop: float = 0.0  # the start time of the supervisor that is to stop, so that the next supervisor keeps running
    now: bool = False  # whether to stop without waiting for the runs to end


def read(layout: Layout) -> Control:
    return files.read_typed_json(layout.private / "control.json", Control) or Control()


def pause(board: Board, by: str) -> None:
    with board.locked():
        control = replace(read(board.layout), paused_by=by)
        _save(board, control, Verb.PAUSED, by, "no new run starts")


def resume(board: Board, by: str) -> None:
    with board.locked():
        control = replace(read(board.layout), paused_by=None, resumed=time.time())
        _save(board, control, Verb.RESUMED, by, "")


def stop(board: Board, by: str, started: float, now: bool) -> None:
    """Tell the supervisor that was `started` at that time to stop."""
    why = "now" if now else "once its runs have ended"
    with board.locked():
        control = replace(read(board.layout), stop=started, now=now)
        _save(board, control, Verb.TOLD_TO_STOP, by, why)


def _save(board: Board, control: Control, verb: Verb, by: str, why: str) -> None:
    files.atomic_write(board.layout.private / "control.json", json.dumps(asdict(control)))
    board.note("", verb, by, why)  # the new journal entry also wakes the supervisor
