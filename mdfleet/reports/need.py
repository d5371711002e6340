"""One entry of "Needs you": something that waits with no end in sight."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """The values are public, and docs/watching.md explains each."""

    BLOCKED = "blocked"
    FILE = "file"
    DEPENDENCY = "dependency"
    CLAIM = "claim"
    LANDING = "landing"
    PULL_REQUEST = "pull_request"
    AFTER_LAND = "after_land"
    NO_CHANGE = "no_change"
    EDITED = "edited"
    PAUSE = "pause"
    BUDGET = "budget"
    ACCOUNT = "account"
    SETTINGS = "settings"
    AUDIT = "audit"
    NOTIFY = "notify"
    SUPERVISOR = "supervisor"
    OTHER = "other"


@dataclass(frozen=True)
class Need:
    """`text` gives the cause and the fix in one line. Only a `dismissible` need can be taken off the list unfixed."""

    kind: Kind
    task: str | None
    cause: str
    fix: str
    text: str
    dismissible: bool

    @classmethod
    def of(cls, kind: Kind, task: str | None, cause: str, fix: str, dismissible: bool = False) -> Need:
        """A `fix` that starts with a capital is a sentence of its own. Any other continues the cause's sentence."""
        if cause.endswith((".", "?")):
            separator = " "
        elif fix[0].isupper():
            separator = ". "
        else:
            separator = "; "
        return cls(kind, task, cause, fix, cause + separator + fix, dismissible)
