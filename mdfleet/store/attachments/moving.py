"""Taking attachments along when a task moves, so that its links work in every folder.

An attachment gets its new path before the move's commit point and loses the old one after it, so a crash loses no file.
All of this happens under the board's lock. The new path is therefore a hard link, which is quick whatever the size.
A file that also stays at its old path is copied instead, since an edit to one hard link would change the other.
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
class PlacedAttachments:
    """What `place_ahead` did, and what is left to do after the move. Paths are within the queue."""

    placed: list[str] = field(default_factory=list)  # the new paths
    obsolete: dict[str, files.Signature] = field(default_factory=dict)  # old files to delete, unless they change first
    displaced: list[str] = field(default_factory=list)  # files that went to the task's notes, as their name was taken

    def explain_displaced(self) -> str:
        """Markdown that tells the user where each displaced file is, since their link leads to another task's file."""
        lines = []
        for path in self.displaced:
            name = markdown.inline(os.path.basename(path))
            link = links.format_link(f"../{path}")
            lines.append(f"\nThe {name} in this folder is another file. This task's is {link}\n")
        return "".join(lines)


def place_ahead(board: Board, task_file: TaskFile, to: State) -> PlacedAttachments:
    """Put the attachments that lie beside a task into the folder that the task is about to move to."""
    layout = board.layout
    result = PlacedAttachments()
    text = task_file.text()
    if task_file.record.step or not lookup.any_travels(board, task_file, text):  # a step uses its parent's attachments
        return result
    attachments = lookup.find_attachments(board, task_file, text)
    leaving = _files_that_leave(board, task_file, attachments, to)
    for attachment in attachments:
        file = attachment.file
        signature = files.signature(file)
        if attachment.problem or not attachment.travels or signature is None or not _is_complete(file):
            continue

        may_link = file in leaving and not file.is_symlink()
        target = layout.folders[to] / attachment.link.path
        if not _place(layout, file, target, may_link):
            target = layout.attachments(task_file.id) / attachment.link.path
            if not _place(layout, file, target, may_link, overwrite=True):
                continue
            result.displaced.append(os.path.relpath(target, layout.root))
        result.placed.append(os.path.relpath(target, layout.root))

        # A symlink at the new path may lead to the old file, which must then stay.
        if file in leaving and file != target and not target.is_symlink():
            result.obsolete[os.path.relpath(file, layout.root)] = _signature_after_linking(signature, target)
    return result


def _signature_after_linking(before: files.Signature, target: Path) -> files.Signature:
    """Making a hard link alters a file's change time, which must not be mistaken for an edit by the user."""
    inode = before[0]
    after = files.signature(target)
    if after and after[0] == inode:
        return after
    return before


def _files_that_leave(board: Board, task_file: TaskFile, attachments: list[lookup.Attachment], to: State) -> set[Path]:
    """The attachments that neither this task nor another will need at their present path after the move."""
    layout = board.layout
    travelling = []
    staying = set()
    for attachment in attachments:
        is_in_place = attachment.file == layout.folders[to] / attachment.link.path
        if attachment.travels and not is_in_place and not _is_behind_symlink(attachment.file):
            travelling.append(attachment.file)
        else:
            staying.add(attachment.file)

    leaving = {file for file in travelling if file.is_relative_to(layout.attachments(task_file.id))}
    for state, folder in layout.folders.items():
        in_folder = [file for file in travelling if file.is_relative_to(folder)]
        shared = lookup.linked_by_others(board, state, {file.name for file in in_folder}, task_file.id)
        leaving.update(file for file in in_folder if file.name not in shared)
    return leaving - staying


def _is_complete(file: Path) -> bool:
    """A file that is still being written stays where it is until the task's next move."""
    try:
        return not files.read_up_to(file, 0).has_writer
    except FileNotFoundError:
        return False


def _place(layout: Layout, file: Path, target: Path, may_link: bool, overwrite: bool = False) -> bool:
    """Returns whether `target` has the contents of `file` afterwards."""
    if not lookup.may_attach(layout, target) or _is_behind_symlink(target):
        return False
    try:
        if os.path.lexists(target):
            if _have_same_contents(file, target):
                return True
            if not overwrite:
                return False
        layout.make(target.parent)
        is_linked = may_link and _try_hard_link(layout, file, target)
        if not is_linked:
            files.atomic_write(target, file.read_bytes())
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError):
        return False  # `file` has gone, or something else is in the way
    return True


def _have_same_contents(file: Path, other: Path) -> bool:
    if lookup.size_of(file) != lookup.size_of(other):
        return False
    return file.samefile(other) or file.read_bytes() == other.read_bytes()


def _try_hard_link(layout: Layout, file: Path, target: Path) -> bool:
    """Returns False if the file system has no hard links, or refuses one to another user's file."""
    temporary = layout.private / "attachment.tmp"
    temporary.unlink(missing_ok=True)
    try:
        os.link(file, temporary)
        files.rename(temporary, target)
    except OSError:
        temporary.unlink(missing_ok=True)
        return False
    return True


def _is_behind_symlink(file: Path) -> bool:
    """Such a file is really in another folder, where mdfleet must not add or delete anything."""
    return Path(os.path.realpath(file.parent)) != file.parent
