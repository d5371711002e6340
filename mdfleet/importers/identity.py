"""Which task an item is, or would be.

A task's id ends in a mark made from the item's identity. Its folder in `notes/` appears with it and outlives it, so
the queue itself tells what was imported, in any clone and whatever became of the file.
"""

from __future__ import annotations

import base64
import hashlib
import json

from mdfleet.importers import formats
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.model import names
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.system import files

_WHAT, _WHERE = 8, 2  # letters in the two parts of a mark


class Known:
    def __init__(self, board: Board) -> None:
        self._by_mark: dict[str, list[str]] = {}
        for task_id in sorted({*actions.ids(board), *files.names_in(board.layout.notes)}):
            self._by_mark.setdefault(task_id.rpartition("-")[2][:-_WHERE], []).append(task_id)

    def ids(self, source: ImportSource, repo: str) -> dict[str, tuple[str, bool]]:
        """For each item's key, its task's id and whether that is new."""
        place = formats.place(source.path)
        return {item.key: self._id(item, [source.format, repo], place) for item in source.items}

    def _id(self, item: ImportedItem, scope: list[str], place: str) -> tuple[str, bool]:
        slug = names.new_id(item.title).rpartition("-")[0]
        what, where = _hash([*scope, *item.identity])[:_WHAT], _hash([] if item.unique else [place])[:_WHERE]
        # Two projects may each have a TASK-1. It is the same one if it has kept its place or its title.
        for known in self._by_mark.get(what, []):
            if known.endswith(where) or known.rpartition("-")[0] == slug:
                return known, False
        self._by_mark.setdefault(what, []).append(task_id := f"{slug}-{what}{where}")
        return task_id, True


def _hash(parts: list[str]) -> str:
    return base64.b32encode(hashlib.sha256(json.dumps(parts).encode()).digest()).decode().lower()
