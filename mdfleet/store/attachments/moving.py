"""Taking attachments along when a task moves, so that its links work in every folder.

They are copied before the move's commit point, and the old files are deleted after it, so a crash loses no file.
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
    from mdfleet.store.task_file import TaskFile


@dataclass
class CopiedAttachments:
    """What `copy_ahead` did, and what is left to do after the move. Paths are within the queue."""

    placed: list[str] = field(default_factory=list)  # the new copies
    obsolete: dict[str, files.Signature] = field(default_factory=dict)  # old files to delete, unless they change first
    displaced: list[str] = field(default_factory=list)  # copies that went to the task's notes, as their name was taken

    def explain_displaced(self) -> str:
        """Markdown that tells the user where each displaced file is, since their link leads to another task's file."""
        lines = []
        for path in self.displaced:
            name = markdown.inline(os.path.basename(path))
            lines.append(
                f"\nThe {name} in this folder is another file. This task's is {links.format_link(f'../{path}')}\n"
            )
        return "".join(lines)


def copy_ahead(board: Board, task_file: TaskFile, to: State) -> CopiedAttachments:
    """Copy the attachments that lie beside a task into the folder that the task is about to move to."""
    layout = board.layout
    copied = CopiedAttachments()
    if task_file.record.step:  # a step uses its parent's attachments
        return copied
    attachments = lookup.find_attachments(board, task_file, task_file.text())
    staying = {attachment.file for attachment in attachments if not attachment.travels}
    for attachment in attachments:
        if attachment.problem or not attachment.travels:
            continue
        signature = files.signature(attachment.file)
        try:
            data, writing = files.read_up_to(attachment.file, lookup.MAX_BYTES)
        except FileNotFoundError:
            continue
        if writing or signature is None:  # the file stays where it is until the task's next move
            continue

        copy = layout.folders[to] / attachment.link.path
        if not _write_copy(layout, copy, data):
            copy = layout.attachments(task_file.id) / attachment.link.path
            if not _write_copy(layout, copy, data, overwrite=True):
                continue
            copied.displaced.append(os.path.relpath(copy, layout.root))
        copied.placed.append(os.path.relpath(copy, layout.root))
        if attachment.file not in {copy, *staying} and _may_delete(board, task_file, attachment):
            copied.obsolete[os.path.relpath(attachment.file, layout.root)] = signature
    return copied


def _write_copy(layout: Layout, place: Path, data: bytes, overwrite: bool = False) -> bool:
    """Returns whether `place` holds `data` afterwards."""
    if not lookup.may_attach(layout, place) or _is_behind_symlink(place):
        return False
    try:
        if os.path.lexists(place):
            if files.read_up_to(place, len(data) + 1)[0] == data:
                return True
            if not overwrite:
                return False
        layout.make(place.parent)
        files.atomic_write(place, data)
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError):
        return False  # something else is in the way
    return True


def _is_behind_symlink(file: Path) -> bool:
    """Such a file is really in another folder, where mdfleet must not add or delete anything."""
    return Path(os.path.realpath(file.parent)) != file.parent


def _may_delete(board: Board, task_file: TaskFile, attachment: lookup.Attachment) -> bool:
    """Whether no other task needs the file where it is."""
    if _is_behind_symlink(attachment.file):
        return False
    for state, folder in board.layout.folders.items():
        if attachment.file.is_relative_to(folder):
            return not lookup.is_linked(board, state, attachment.link.name, excluding=task_file.id)
    return attachment.file.is_relative_to(board.layout.attachments(task_file.id))
