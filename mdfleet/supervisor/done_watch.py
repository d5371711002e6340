"""An edit to a file in `done/` starts nothing, so the user gets a hint. File events say which files to look at."""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.store import follow_ups, notices
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile
from mdfleet.supervisor.workers import Workers
from mdfleet.system import files

_GROUP = "edited"
_WORKER = "looking for edits in done/"
_SECONDS_BETWEEN_SWEEPS = 600.0  # A sweep finds the edits that were made with no supervisor, or whose events were lost.
_CLOCK_SLACK = 2.0  # A file system may round a file's times down by this many seconds.
# A clone, a formatter or `sed` may change every file in done/. That must neither stall the fleet nor bury the user.
_MOST_READ = 200
_MOST_HINTS = 10
_TOO_MANY = "many files in done/ were edited at once, which starts nothing there. They get no hints of their own."


@dataclass(frozen=True)
class _Memory:
    swept: float = 0.0  # when the last sweep began
    told: dict[str, str] = field(default_factory=dict)  # by task, the digest of the edit that has had its hint


class DoneWatch:
    def __init__(self, board: Board, workers: Workers, notices: Notices) -> None:
        self._board = board
        self._workers = workers
        self._notices = notices
        self._path = board.layout.cache / "edits-in-done.json"
        self._touched: set[str] = set()
        self._next_sweep = -math.inf

    def start_if_due(self, touched: Collection[str], settle: float) -> None:
        """`touched` holds the ids of the files in `done/` that have had events since the last call."""
        self._touched.update(touched)
        if len(self._touched) > _MOST_READ:
            self._touched.clear()
            self._next_sweep = -math.inf
        if _WORKER in self._workers:
            return
        if time.monotonic() >= self._next_sweep:
            if self._workers.start(_WORKER, self._sweep):
                self._next_sweep = time.monotonic() + _SECONDS_BETWEEN_SWEEPS
            return

        due = set()
        for task_id in list(self._touched):
            task_file = self._board.get(task_id)
            if task_file is None or task_file.state is not State.DONE or task_file.digest == task_file.record.digest:
                self._touched.remove(task_id)
                self._notices.clear((_GROUP, task_id))
            elif abs(time.time() - task_file.modified) >= settle:  # Until then the user may be about to move it.
                due.add(task_id)
        if due and self._workers.start(_WORKER, partial(self._look_at, due)):
            self._touched -= due

    def _sweep(self) -> None:
        """Of the files that have changed since the last sweep, the latest are read."""
        began = time.time()
        since = self._recall().swept - _CLOCK_SLACK
        folder = self._board.layout.folders[State.DONE]
        changed = []
        for name in files.list_folder(folder):
            task_id = names.task_id(name)
            signature = files.signature(f"{folder}/{name}")
            if task_id and signature and signature[3] / 1e9 >= since:
                changed.append((signature[3], task_id))
        latest = {task_id for _, task_id in heapq.nlargest(_MOST_READ, changed)}
        self._look_at(latest | {notice.name for notice in self._notices.all() if notice.group == _GROUP})
        files.write_cache(self._path, replace(self._recall(), swept=began))

    def _look_at(self, task_ids: Collection[str]) -> None:
        """Each edit gets one hint, so that a hint which was dismissed stays away until the file is edited again."""
        memory = self._recall()
        told = dict(memory.told)
        newly_edited = []
        for task_id in sorted(task_ids):
            task_file = follow_ups.edited_in_done(self._board, task_id)
            if task_file is None:
                told.pop(task_id, None)
                self._notices.clear((_GROUP, task_id))
            elif told.get(task_id) != task_file.digest:
                told[task_id] = task_file.digest
                newly_edited.append(task_file)
        self._give_hints(newly_edited)
        if told != memory.told:
            files.write_cache(self._path, replace(memory, told=told))

    def _give_hints(self, task_files: Collection[TaskFile]) -> None:
        if len(task_files) > _MOST_HINTS:
            self._notices.warn(_TOO_MANY)
            return
        shown = {notice.name for notice in notices.read(self._board.layout) if notice.group == _GROUP}
        for task_file in task_files:
            if task_file.id not in shown:
                self._notices.clear((_GROUP, task_file.id))
                text = f"{task_file.place} was edited, which starts nothing there"
                self._notices.set((_GROUP, task_file.id), text, "To have its agent act on it, move it to todo/.")

    def _recall(self) -> _Memory:
        return files.read_typed_json(self._path, _Memory) or _Memory()
