"""What grows with every finished task, and so is not worked out again for each look at the board."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from mdfleet.model.states import State
from mdfleet.model.usage import Usage, totals
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan, TaskFile
from mdfleet.system import files


class Archive:
    def __init__(self, board: Board) -> None:
        self._board = Board(board.layout)  # its own, since each scan empties a board's cache of finished tasks
        self._written: dict[str, int] = {}
        self._today = Usage(), 0.0

    def finished(self, scan: Scan) -> Iterator[TaskFile]:
        """The latest first. Files are read only as far as is asked."""
        folder, known = self._board.layout.folders[State.DONE], self._written
        names = (name for task_id, name in scan.done.items() if task_id not in scan.entries)
        self._written = written = {name: known.get(name) or _written(f"{folder}/{name}") for name in names}
        for name in sorted(written, key=written.__getitem__, reverse=True):
            if task_file := self._board.read(State.DONE, name):
                yield replace(task_file, record=self._board.record(task_file.id))

    def today(self) -> Usage:
        """Summed again after a hundred times as long as it took, or half a minute."""
        if (began := time.monotonic()) > self._today[1]:
            runs = tuple(run for _, run in spend.runs_since(self._board, spend.day_of(time.time())[0]))
            self._today = totals(runs), began + min(100 * (time.monotonic() - began), 30)
        return self._today[0]


def _written(path: str) -> int:
    return signature[2] if (signature := files.signature(path)) else 0
