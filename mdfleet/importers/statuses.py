"""The words with which other tools say that work is open, finished or on hold."""

from __future__ import annotations

import unicodedata

DONE_WORDS = {"done", "complete", "completed", "closed", "finished", "shipped", "resolved", "released"}
OPEN_WORDS = {"todo", "open", "new", "ready", "inprogress", "doing", "wip", "started"}
ON_HOLD_STEMS = (
    *("draft", "defer", "block", "hold", "wait", "later", "someday", "maybe", "icebox", "idea", "archiv"),
    *("cancel", "wont", "reject", "abandon", "dropped", "parked", "postpone", "paused", "question"),
)


def normalise(text: str) -> str:
    """Reduce a status, key or heading to lower-case letters and digits."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(filter(str.isalnum, folded))
