"""An audit commit that has yet to be written."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mdfleet.model.events import Event


class Blob(NamedTuple):
    """One version of a file."""

    digest: str
    mode: str = "100644"


Tree = dict[str, Blob]  # by path within the queue


@dataclass
class Commit:
    """One event, or a change that is no event and has only a `summary`. A bulk commit has many events."""

    task: str  # empty for the queue as a whole
    by: str
    time: float
    files: dict[str, Blob | None] = field(default_factory=dict)  # None deletes the file
    events: list[Event] = field(default_factory=list)
    summary: str = ""
    author: str = ""  # the git identity of `by`, if it was noted with the event

    @classmethod
    def of(cls, event: Event, time: float, files: dict[str, Blob | None]) -> Commit:
        return cls(event.task, event.by, time, files, [event])
