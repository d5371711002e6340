"""Give each imported item a task id, and recognise the items that were imported before.

An imported task's id is `SLUG-` and then two hashes: one of the item's identity, and one of the source's path.
The task's folder in `notes/` is made with the task and outlives its file. So the queue itself shows what was imported,
in any clone and whatever became of the file.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from typing import NamedTuple

from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.source_files import portable_path
from mdfleet.model import names
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.system import files

_IDENTITY_HASH_LENGTH = 8
_PATH_HASH_LENGTH = 2


class AssignedId(NamedTuple):
    task_id: str
    is_new: bool


class ImportIndex:
    """The ids in a queue, and those assigned during this import, by the hash of their item's identity."""

    def __init__(self, board: Board) -> None:
        self._ids_by_hash: dict[str, list[str]] = defaultdict(list)
        for task_id in sorted({*task_ids.list_ids(board), *files.list_folder(board.layout.notes)}):
            hashes = task_id.rpartition("-")[2]
            self._ids_by_hash[hashes[:-_PATH_HASH_LENGTH]].append(task_id)

    def assign_ids(self, source: ImportSource, repo: str) -> dict[str, AssignedId]:
        """Return each item's task id, by the item's key."""
        path = portable_path(source.path)
        return {item.key: self._assign_id(item, source.format, repo, path) for item in source.items}

    def _assign_id(self, item: ImportedItem, source_format: str, repo: str, path: str) -> AssignedId:
        slug = _slug(names.new_id(item.title))
        identity_hash = _hash([source_format, repo, *item.identity])[:_IDENTITY_HASH_LENGTH]
        path_hash = _hash([] if item.identity_is_global else [path])[:_PATH_HASH_LENGTH]

        # Two projects may each have a TASK-1. An item is the same only if it has also kept its path or its title.
        for earlier_id in self._ids_by_hash[identity_hash]:
            if earlier_id.endswith(path_hash) or _slug(earlier_id) == slug:
                return AssignedId(earlier_id, is_new=False)
        task_id = f"{slug}-{identity_hash}{path_hash}"
        self._ids_by_hash[identity_hash].append(task_id)
        return AssignedId(task_id, is_new=True)


def _slug(task_id: str) -> str:
    return task_id.rpartition("-")[0]


def _hash(parts: list[str]) -> str:
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return base64.b32encode(digest).decode().lower()
