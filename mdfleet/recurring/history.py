"""What mdfleet remembers of each recurring task. Only the supervisor writes it.

An instance and the history that counts its turn are written in one transition, so no crash can part them.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from mdfleet.config.layout import Layout
from mdfleet.store.board import Board
from mdfleet.system import files

PLACE = ".git/mdfleet/recurring.json"  # within the queue
REMEMBERED_INSTANCES = 30


@dataclass(frozen=True)
class Skip:
    """A turn that filed nothing, because of how `command` ended."""

    time: float
    command: str
    why: str
    is_trouble: bool


@dataclass(frozen=True)
class Baseline:
    """The time and the target's commit that `when` may compare with."""

    time: float
    commit: str  # empty if only the time is known


@dataclass(frozen=True)
class History:
    """The names of the fields are a stored format."""

    digest: str = ""  # By the file's digest, or else by its title, it is recognised under a new name.
    title: str = ""
    schedule: str = ""  # empty while the file is switched off or gone
    since: float = 0.0  # when that schedule was written
    last_turn: float | None = None
    instances: tuple[str, ...] = ()  # the ids of the latest ones, oldest first
    skip: Skip | None = None  # set if the last turn filed nothing
    baseline: Baseline | None = None


def load(layout: Layout) -> dict[str, History]:
    """The histories by name."""
    return files.read_typed_json(layout.root / PLACE, dict[str, History]) or {}


def dumps(histories: Mapping[str, History]) -> str:
    return json.dumps(histories, default=vars)


def save(board: Board, histories: Mapping[str, History]) -> None:
    with board.locked():
        files.atomic_write(board.layout.root / PLACE, dumps(histories))
