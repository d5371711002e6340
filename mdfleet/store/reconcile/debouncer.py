"""Telling a file that is finished from one that is still being typed."""

from __future__ import annotations

import math
import time
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from mdfleet.model.states import State
from mdfleet.store.reader import TaskFile

BEING_EDITED = "being edited; goes on once it has been quiet for `settle`"
# An editor that saves by renaming takes the file away for a moment. Gone for this long, it is deleted.
SAVE_GRACE = 1.0
# Any new file is empty at first. Empty for this long, it was made to be typed into.
_EMPTY = 0.1
# Where the system does not tell who has a file open, a new one must be this old.
_UNTOLD = 0.5


@dataclass
class _Seen:
    task: str
    digest: str
    first: float
    last: float
    blank_at: float = math.inf  # when the file was written, if it was last seen empty and closed
    quiet_from: float = -math.inf
    whole: bool = False


class Debouncer:
    """Times are on the monotonic clock."""

    def __init__(self) -> None:
        self._seen: dict[Path, _Seen] = {}

    def observe(self, entries: Iterable[TaskFile], unchanged: Container[str], now: float) -> None:
        """`unchanged` are the ids of further tasks, which are there but were not read."""
        present = set()
        for task_file in entries:
            present.add(task_file.id)
            seen = self._seen.get(task_file.path)
            if seen is None:
                seen = self._seen[task_file.path] = _Seen(task_file.id, task_file.digest, now, now)
                if task_file.state is State.BLOCKED and task_file.digest != task_file.record.digest:
                    seen.quiet_from = now - max(time.time() - task_file.modified, 0)
            if task_file.digest == task_file.record.digest:  # mdfleet wrote it
                seen.quiet_from = -math.inf
            elif task_file.digest != seen.digest and (seen.whole or task_file.modified - seen.blank_at >= _EMPTY):
                seen.quiet_from = now
            if task_file.writing is not True and (not task_file.empty or now - seen.first >= _EMPTY):
                seen.whole = True
            seen.digest, seen.last = task_file.digest, now
            seen.blank_at = task_file.modified if task_file.empty and not task_file.writing else math.inf
        for path, seen in list(self._seen.items()):
            if seen.task in unchanged:
                seen.last = now
            elif seen.last != now and (seen.task in present or now - seen.last >= SAVE_GRACE):
                del self._seen[path]

    def wait(self, task_file: TaskFile, settle: float, now: float) -> float:
        """Seconds until it is worth looking again: none if the file can be acted on, infinite if it is empty."""
        seen = self._seen[task_file.path]
        if task_file.writing:
            return min(max(now - seen.first, 0.01), 0.5)
        if task_file.empty:
            return math.inf if seen.whole else _EMPTY
        young = task_file.writing is None and task_file.digest != task_file.record.digest
        age = max(time.time() - task_file.modified, now - seen.first)
        return max(seen.quiet_from + settle - now, _UNTOLD - age if young else 0, 0)
