"""What can happen to a task or a queue. Each event becomes one line of the audit trail."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb

SUPERVISOR = "the supervisor"
PERSON = "a person"
REVIEWER = "reviewer "  # An event that a verdict causes is by this, followed by the agent's name.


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
    undone_by: str | None = None  # the task that reverted this one

    @property
    def folder_change(self) -> tuple[str, str] | None:
        """The folder that the task's file left and the one that it entered, if it moved."""
        old_folder = self.source.partition("/")[0]
        new_folder = self.target.partition("/")[0]
        if old_folder and new_folder and old_folder != new_folder:
            return old_folder, new_folder
        return None

    @property
    def description(self) -> str:
        """The event in words, without the task's id."""
        text = str(self.verb)
        if self.by:
            text += f" by {self.by}"
        if self.folder_change:
            text += f" ({' → '.join(self.folder_change)})"
        if self.why:
            text += f": {self.why}"
        return text

    def __str__(self) -> str:
        return f"{self.task or 'queue'}: {self.description}"
