"""Taking turns on shared files, such as a lock file, that nobody owns.

A task that was sent back to resolve a conflict in a shared file lands before other work on that file.
Otherwise it could lose the same race again and again.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mdfleet import words
from mdfleet.model import ownership
from mdfleet.model.ownership import PathLock
from mdfleet.store.board import Board


class ConflictTurns:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._resolving: dict[str, set[str]] = {}  # the shared files in which each task is resolving a conflict
        self.waits: dict[str, str] = {}  # what `why_wait` last said of each task that had to wait

    def give(self, task_id: str, paths: Collection[str]) -> None:
        if paths:
            self._resolving[task_id] = set(paths)

    def revoke(self, task_id: str) -> None:
        self._resolving.pop(task_id, None)

    def keep_only(self, holders: Sequence[PathLock]) -> None:
        in_doing = {holder.task for holder in holders}
        self._resolving = {task_id: paths for task_id, paths in self._resolving.items() if task_id in in_doing}
        self.waits = {task_id: why for task_id, why in self.waits.items() if task_id in in_doing}

    def why_wait(self, task_id: str, paths: Sequence[str]) -> str | None:
        """Why it is another task's turn. Only a task that waits for none is waited for, so this cannot deadlock."""
        if task_id in self._resolving:
            return None
        contested = {other: files.intersection(paths) for other, files in self._resolving.items()}
        if not any(contested.values()):
            return None
        holders = self._board.holders()
        for holder in holders:
            if contested.get(holder.task) and ownership.is_under_way(holder, holders):
                files = words.listing(sorted(contested[holder.task]))
                self.waits[task_id] = f"{holder.task} is resolving a conflict in {files}"
                return self.waits[task_id]
        return None
