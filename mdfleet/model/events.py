"""What can happen to a task or a queue. Each event becomes one line of the audit trail."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb

SUPERVISOR = "the supervisor"
PERSON = "a person"


@dataclass(frozen=True)
class Event:
    task: str  # empty for the queue as a whole
    verb: Verb
    by: str  # empty if that is unknown
    why: str

    # The task's file before and after: its path within the queue, and its digest.
    source: str = ""
    target: str = ""
    before: str = ""
    after: str = ""
    copy: bool = False  # the source is a second file with the task's name
    attachments: Sequence[str] = ()  # the paths of the attachments that the move created or deleted

    # What reports need to know of a move.
    block: Block | None = None  # why the task was blocked
    attempt: int = 0  # the number of the attempt that failed, if this move charged one
    commit: str | None = None  # what landed
    branch: str | None = None  # where it landed

    def __str__(self) -> str:
        line = f"{self.task or 'queue'}: {self.verb}"
        if self.by:
            line += f" by {self.by}"
        old_folder = self.source.partition("/")[0]
        new_folder = self.target.partition("/")[0]
        if old_folder and new_folder and old_folder != new_folder:
            line += f" ({old_folder} → {new_folder})"
        if self.why:
            line += f": {self.why}"
        return line
