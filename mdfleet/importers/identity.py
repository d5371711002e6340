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

from mdfleet.importers.items import ImportSource
from mdfleet.importers.source_files import portable_path
from mdfleet.model import names
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.system import files

_IDENTITY_HASH_LENGTH = 8
_PATH_HASH_LENGTH = 2


class ImportIndex:
    """The ids in a queue, and those assigned during this import, by the hash of their item's identity."""

    def __init__(self, board: Board) -> None:
        self._ids_by_hash: dict[str, list[str]] = defaultdict(list)
        for task_id in sorted({*task_ids.list_ids(board), *files.list_folder(board.layout.notes)}):
            hashes = task_id.rpartition("-")[2]
            self._ids_by_hash[hashes[:-_PATH_HASH_LENGTH]].append(task_id)

    def assign_ids(self, source: ImportSource, repo: str) -> tuple[dict[str, str], dict[str, str]]:
        """Return the task ids of the new items, and those of the items imported before. Both are by the item's key."""
        path = portable_path(source.path)
        new_ids = {}
        earlier_ids = {}
        for item in source.items:
            slug = _slug(names.new_id(item.title))
            identity_hash = _hash([source.format, repo, *item.identity])[:_IDENTITY_HASH_LENGTH]
            path_hash = _hash([] if item.identity_is_global else [path])[:_PATH_HASH_LENGTH]

            # Two projects may each have a TASK-1. An item is the same only if it has also kept its path or its title.
            known = self._ids_by_hash[identity_hash]
            same = [task_id for task_id in known if task_id.endswith(path_hash) or _slug(task_id) == slug]
            if same:
                earlier_ids[item.key] = same[0]
            else:
                new_ids[item.key] = f"{slug}-{identity_hash}{path_hash}"
                known.append(new_ids[item.key])
        return new_ids, earlier_ids


def _slug(task_id: str) -> str:
    return task_id.rpartition("-")[0]


def _hash(parts: list[str]) -> str:
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return base64.b32encode(digest).decode().lower()
