"""What a task's file said when it was done, by which a follow-up is told from a retry.

The record has the file's digest, which is also the id of its blob in the audit trail. A copy is cached as well, because
a user may edit the file before the trail has it.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model.document import Document
from mdfleet.store.task_file import READ_LIMIT
from mdfleet.system import files


def keep(layout: Layout, task_id: str, data: bytes) -> None:
    path = _path(layout, task_id)
    with contextlib.suppress(OSError):
        layout.make(path.parent)
        files.atomic_write(path, data, durable=False)


def read_data(layout: Layout, task_id: str, digest: str) -> bytes | None:
    """The version of the file that had this digest. None if neither the cache nor the audit trail has it."""
    from mdfleet.store.audit.repository import read_blob

    data = files.read_regular_file(str(_path(layout, task_id)), READ_LIMIT) or b""
    if files.digest(data) == digest:
        return data
    if not digest.isalnum():
        return None
    data = read_blob(layout.root, digest)
    if files.digest(data) == digest:
        return data
    return None


def read(layout: Layout, task_id: str, digest: str) -> str | None:
    data = read_data(layout, task_id, digest)
    if data is None:
        return None
    try:
        return Document.decode(data).text
    except BadInput:
        return None


def _path(layout: Layout, task_id: str) -> Path:
    return layout.cache / "finished" / task_id
