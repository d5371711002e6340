"""Marks the tasks whose commit the merge queue is putting on the target at this moment.

From then until its file is in `done/`, it is too late to stop a task. A mark has a copy of the task's file, which the
user may delete meanwhile. Marks that a crash has left are dealt with when the next supervisor starts.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.model.states import State
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files


@dataclass(frozen=True)
class Mark:
    """The field names are a stored format."""

    repo: str
    target: str
    file_name: str
    content: str  # bytes, as Latin-1


def add(layout: Layout, task_file: TaskFile) -> None:
    """The caller holds the board's lock."""
    claim = task_file.record.claim
    mark = Mark(claim.repo, claim.target, task_file.path.name, task_file.data().decode("latin-1"))
    files.atomic_write(layout.make(_folder(layout)) / task_file.id, json.dumps(asdict(mark)), durable=False)


def remove(layout: Layout, task_id: str) -> None:
    (_folder(layout) / task_id).unlink(missing_ok=True)


def read(layout: Layout, task_id: str) -> Mark | None:
    return files.read_typed_json(_folder(layout) / task_id, Mark)


def task_ids(layout: Layout) -> list[str]:
    return [name for name in files.list_folder(_folder(layout)) if not name.startswith(".")]


def misplaced(board: Board) -> set[str]:
    """The marked tasks whose file a user has moved or deleted. What that means depends on whether they land."""
    found = {task_id: board.get(task_id) for task_id in task_ids(board.layout)}
    return {task_id for task_id, task_file in found.items() if not task_file or task_file.state is not State.DOING}


def restore_file(board: Board, task_id: str) -> None:
    """Bring back the deleted file of a task that has landed. The caller holds the board's lock."""
    mark = read(board.layout, task_id)
    if mark:
        folder = board.layout.make(board.layout.folders[State.DOING])
        files.atomic_write(folder / mark.file_name, mark.content.encode("latin-1"))


def _folder(layout: Layout) -> Path:
    return layout.private / "landing"
