"""What people have asked of the supervisor. It is a file, so it holds across restarts and needs no process id."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from mdfleet.config.layout import Layout
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files


@dataclass(frozen=True)
class Control:
    paused_by: str | None = None
    resumed: float = 0.0
    stop: float = 0.0  # the start time of the supervisor that is to stop, so that the next one is not
    now: bool = False  # without waiting for its runs


def read(layout: Layout) -> Control:
    return files.read_as(layout.private / "control.json", Control) or Control()


def pause(board: Board, by: str) -> None:
    _ask(board, Verb.PAUSED, by, "no new run starts", paused_by=by)


def resume(board: Board, by: str) -> None:
    _ask(board, Verb.RESUMED, by, "", paused_by=None, resumed=time.time())


def stop(board: Board, by: str, started: float, now: bool) -> None:
    _ask(board, Verb.TOLD_TO_STOP, by, "now" if now else "once its runs have ended", stop=started, now=now)


def _ask(board: Board, verb: Verb, by: str, why: str, **changes: Any) -> None:
    with board.locked():
        files.atomic_write(
            board.layout.private / "control.json", json.dumps(asdict(replace(read(board.layout), **changes)))
        )
        board.note("", verb, by, why)  # which also wakes the supervisor
