"""Taking attachments along when a task moves, so that its links work in every folder.

They are copied before the move's commit point, and the old files are deleted after it. So a crash loses none.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.config.layout import Layout
from mdfleet.model import links, markdown
from mdfleet.model.states import State
from mdfleet.store.attachments import lookup
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.store.board import Board
    from mdfleet.store.reader import TaskFile


@dataclass
class Copied:
    """Paths are within the queue."""

    placed: list[str] = field(default_factory=list)
    spent: dict[str, files.Signature] = field(default_factory=dict)  # to delete, unless they change meanwhile
    displaced: list[str] = field(default_factory=list)  # those placed in the task's notes, as their name was taken

    def remarks(self) -> str:
        """Markdown for the person, whose own links lead to another task's files."""
        lines = []
        for path in self.displaced:
            name = markdown.inline(os.path.basename(path))
            lines.append(f"\nThe {name} in this folder is another file. This task's is {links.write(f'../{path}')}\n")
        return "".join(lines)


def copy_ahead(board: Board, task_file: TaskFile, to: State) -> Copied:
    layout, copied = board.layout, Copied()
    if task_file.record.step:  # it uses its lead's
        return copied
    attached = lookup.of(board, task_file, task_file.text())
    staying = {found.file for found in attached if not found.travels}
    for found in attached:
        if found.problem or not found.travels:
            continue
        signature = files.signature(found.file)
        try:
            data, writing = files.read_whole(found.file, lookup.MAX_BYTES)
        except FileNotFoundError:
            continue
        if writing or signature is None:  # it stays until the next move
            continue
        place = layout.folders[to] / found.link.path
        if not _put(layout, place, data):
            place = layout.attachments(task_file.id) / found.link.path
            if not _put(layout, place, data, replace=True):
                continue
            copied.displaced.append(os.path.relpath(place, layout.root))
        copied.placed.append(os.path.relpath(place, layout.root))
        if found.file not in {place, *staying} and _is_only_for(board, task_file, found):
            copied.spent[os.path.relpath(found.file, layout.root)] = signature
    return copied


def _put(layout: Layout, place: Path, data: bytes, replace: bool = False) -> bool:
    """Returns whether `place` now holds `data`."""
    if not lookup.may_attach(layout, place) or _is_behind_symlink(place):
        return False
    try:
        if os.path.lexists(place):
            if files.read_whole(place, len(data) + 1)[0] == data:
                return True
            if not replace:
                return False
        layout.make(place.parent)
        files.atomic_write(place, data)
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError):
        return False  # something else is in the way
    return True


def _is_behind_symlink(file: Path) -> bool:
    """Then it is really in another folder, where nothing is ours to add or delete."""
    return Path(os.path.realpath(file.parent)) != file.parent


def _is_only_for(board: Board, task_file: TaskFile, found: lookup.Attachment) -> bool:
    """Whether no other task needs the file where it is."""
    if _is_behind_symlink(found.file):
        return False
    for state, folder in board.layout.folders.items():
        if found.file.is_relative_to(folder):
            return not lookup.is_linked(board, state, found.link.name, but_for=task_file.id)
    return found.file.is_relative_to(board.layout.attachments(task_file.id))
