"""A log of the times in which tasks waited for an account, although no run of theirs was cut short.

That happens when an account reaches its reserve, or would pay for overage. The tasks' records show all other waits.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mdfleet.config.layout import Layout
from mdfleet.system import files


@dataclass(frozen=True)
class LimitWait:
    """The names of the fields are a stored format."""

    account: str
    cause: str
    start: float
    end: float


class LimitLog:
    """A wait is logged with its expected end when it begins, so that a crash cannot lose it, and again when it ends."""

    def __init__(self, layout: Layout) -> None:
        self._path = _path(layout)
        self._open: dict[tuple[str, float], LimitWait] = {}  # by account and expected end

    def update(self, waits: Iterable[LimitWait], now: float) -> None:
        """`waits` are all those that are going on."""
        current = {(wait.account, wait.end): wait for wait in waits}
        for key in self._open.keys() - current.keys():
            wait = self._open.pop(key)
            self._append(replace(wait, end=min(wait.end, now)))
        for key in current.keys() - self._open.keys():
            self._open[key] = current[key]
            self._append(current[key])

    def _append(self, wait: LimitWait) -> None:
        # A full disk must not stop the supervisor for the sake of a figure.
        with contextlib.suppress(OSError), self._path.open("ab") as log:
            log.write(b"\n" + msgspec.json.encode(wait))


def read(layout: Layout) -> list[LimitWait]:
    """Each wait as it was last logged. One that is going on ends in the future."""
    waits = {}
    for line in files.read_text(_path(layout)).splitlines():
        with contextlib.suppress(msgspec.DecodeError):  # A crash may have cut a line short.
            wait = msgspec.json.decode(line, type=LimitWait)
            waits[wait.account, wait.start] = wait
    return list(waits.values())


def _path(layout: Layout) -> Path:
    return layout.private / "limit-waits.jsonl"
