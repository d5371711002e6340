"""The pushes that a remote has refused. Such work waits longer and longer before it is checked and pushed again."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.git.remote import PushRefused

_FIRST_DELAY = 10.0
_LONGEST_DELAY = 3600.0
# These words mark a refusal that any other commit would get too.
_REFUSES_EVERYTHING = re.compile(
    r"protected branch|through a pull request|not allowed to push|permission to .* denied|returned error: 40[13]"
    r"|read.only|branch is currently checked out",
    re.IGNORECASE,
)
_ALL_WORK = ""
_FIX_FOR_ALL = 'To open pull requests instead, set land = "pr".'
_FIX_FOR_ONE = f"If the work is at fault, tell its agent with `mdfleet send`. {_FIX_FOR_ALL}"


@dataclass(frozen=True)
class _Refusal:
    why: str
    delay: float
    until: float  # on the monotonic clock


class Refusals:
    """A piece of work is known by its saved commit, so work that is handed in anew is tried at once."""

    def __init__(self) -> None:
        self._by_work: dict[str, _Refusal] = {}

    def why_wait(self, work: str) -> str | None:
        for key in (_ALL_WORK, work):
            refusal = self._by_work.get(key)
            if refusal and time.monotonic() < refusal.until:
                return refusal.why
        return None

    def add(self, works: Sequence[str], error: PushRefused) -> str:
        """Return what to tell the user. If any one of several pieces may be at fault, none of them has to wait yet."""
        if _REFUSES_EVERYTHING.search(error.reason):
            key, fix = _ALL_WORK, _FIX_FOR_ALL
        elif len(works) == 1:
            key, fix = works[0], _FIX_FOR_ONE
        else:
            return str(error)
        delay = _FIRST_DELAY
        if key in self._by_work:
            delay = min(2 * self._by_work[key].delay, _LONGEST_DELAY)
        why = f"{error}. The work is kept, and tried again later. {fix}"
        self._by_work[key] = _Refusal(why, delay, time.monotonic() + delay)
        return why

    def forget(self, works: Sequence[str]) -> None:
        """Call this when the remote has taken these pieces of work."""
        for key in (_ALL_WORK, *works):
            self._by_work.pop(key, None)
