"""Telling a file that is finished from one that is still being typed."""

from __future__ import annotations

import math
import time
from collections.abc import Container, Iterable
from dataclasses import dataclass

from mdfleet.model.states import State
from mdfleet.store.task_file import TaskFile

BEING_EDITED = "being edited; goes on once it has been quiet for `settle`"
# An editor that saves by renaming takes the file away for a moment. A file that is gone for this long is deleted.
SAVE_GRACE = 1.0
# Every new file is empty at first. A file that stays empty for this long was made to be typed into.
_EMPTY_GRACE = 0.1
# Where the system does not tell who has a file open, a new file must be this old before it is acted on.
_MIN_AGE = 0.5


@dataclass
class _History:
    """What has been seen of one file."""

    task_id: str
    digest: str
    first_seen: float
    last_seen: float
    last_edited: float = -math.inf
    emptied_at: float = math.inf  # the file's modification time, if it was empty and closed when last seen
    created: bool = False  # the first write is over, so any further change is an edit

    def update(self, task_file: TaskFile, now: float) -> None:
        if _is_as_mdfleet_wrote_it(task_file):
            self.last_edited = -math.inf
        elif task_file.digest != self.digest:
            stayed_empty = task_file.modified - self.emptied_at >= _EMPTY_GRACE
            if self.created or stayed_empty:
                self.last_edited = now

        awaits_first_text = task_file.empty and now - self.first_seen < _EMPTY_GRACE
        if not task_file.writing and not awaits_first_text:
            self.created = True
        self.digest = task_file.digest
        self.last_seen = now
        self.emptied_at = math.inf
        if task_file.empty and not task_file.writing:
            self.emptied_at = task_file.modified


class Debouncer:
    """Follows the task files from one scan to the next. Each `now` is on the monotonic clock."""

    def __init__(self) -> None:
        self._histories: dict[str, _History] = {}  # by path within the queue

    def observe(self, task_files: Iterable[TaskFile], unread: Container[str], now: float) -> None:
        """Record what a scan found. `unread` holds the ids of the tasks that the scan skipped as unchanged."""
        present = set()
        for task_file in task_files:
            present.add(task_file.id)
            if task_file.place not in self._histories:
                self._histories[task_file.place] = _start_history(task_file, now)
            self._histories[task_file.place].update(task_file, now)

        for place, history in list(self._histories.items()):
            if history.task_id in unread:
                history.last_seen = now
            elif history.last_seen != now:
                moved = history.task_id in present
                if moved or now - history.last_seen >= SAVE_GRACE:
                    del self._histories[place]

    def seconds_to_wait(self, task_file: TaskFile, settle: float, now: float) -> float:
        """When to check the file again. 0 means that it can be acted on, and infinity that it is empty."""
        history = self._histories[task_file.place]
        known_for = now - history.first_seen
        if task_file.writing:
            return min(max(known_for, 0.01), 0.5)
        if task_file.empty:
            return math.inf if history.created else _EMPTY_GRACE
        wait = max(history.last_edited + settle - now, 0)
        if task_file.writing is None and not _is_as_mdfleet_wrote_it(task_file):
            age = max(time.time() - task_file.modified, known_for)
            wait = max(wait, _MIN_AGE - age)
        return wait


def _start_history(task_file: TaskFile, now: float) -> _History:
    history = _History(task_file.id, task_file.digest, first_seen=now, last_seen=now)
    if task_file.state is State.BLOCKED and not _is_as_mdfleet_wrote_it(task_file):
        # The user may be in the middle of an answer, which they began before the supervisor started.
        history.last_edited = now - max(time.time() - task_file.modified, 0)
    return history


def _is_as_mdfleet_wrote_it(task_file: TaskFile) -> bool:
    return task_file.digest == task_file.record.digest
