"""Caches what is slow to work out in a queue with many finished tasks: their order, and today's spending."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from mdfleet.config.layout import Layout
from mdfleet.model.states import State
from mdfleet.model.usage import RunRecord
from mdfleet.store import view
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files

# Today's sum is kept for a hundred times as long as it took to add up, and for half a minute at most.
_USAGE_LIFETIME_FACTOR = 100
_MAX_USAGE_LIFETIME = 30


class Archive:
    def __init__(self, layout: Layout) -> None:
        # The archive has a board of its own, because each scan empties a board's cache of finished tasks.
        self._board = Board(layout)
        self._modified: dict[str, int] = {}  # By file name in done/.
        self._runs_today: list[RunRecord] = []
        self._runs_today_expires = 0.0

    def finished(self, scan: Scan) -> Iterator[TaskFile]:
        """Yield the finished tasks, latest first. Only the files that the caller reaches are read."""
        modified = {}
        for task_id, name in scan.done.items():
            if task_id not in scan.task_files:
                modified[name] = self._modified.get(name) or self._modification_time(name)
        self._modified = modified

        for name in sorted(modified, key=lambda name: modified[name], reverse=True):
            task_file = self._board.read(State.DONE, name)
            if task_file:
                yield replace(task_file, record=self._board.record(task_file.id))

    def runs_today(self) -> list[RunRecord]:
        started = time.monotonic()
        if started > self._runs_today_expires:
            self._runs_today = view.runs_today(self._board)
            took = time.monotonic() - started
            self._runs_today_expires = started + min(_USAGE_LIFETIME_FACTOR * took, _MAX_USAGE_LIFETIME)
        return self._runs_today

    def _modification_time(self, name: str) -> int:
        signature = files.signature(f"{self._board.layout.folders[State.DONE]}/{name}")
        return signature[2] if signature else 0
