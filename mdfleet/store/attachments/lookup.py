"""Finding a task's attachments. Nothing is recorded about them: each link is followed afresh.

A file that lies beside a task moves with it. If the next folder has a different file of that name, the task's file
goes to `notes/ID/attachments/` instead, which is therefore searched first.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput
from mdfleet.model import links, markdown, names
from mdfleet.model.links import Link
from mdfleet.model.states import State
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.store.board import Board
    from mdfleet.store.task_file import TaskFile

MAX_BYTES = 25 * 2**20
MAX_TOTAL_BYTES = 100 * 2**20


class BadAttachment(BadInput):
    """A file is too large to attach, or cannot be read."""


@dataclass(frozen=True)
class Attachment:
    """A link in a task, and the file that it leads to."""

    link: Link
    file: Path
    travels: bool  # whether the link works only while the file lies beside the task
    problem: BadAttachment | None = None


def find_attachments(board: Board, task_file: TaskFile, text: str) -> list[Attachment]:
    """The task's attachments: one for each path in the links of `text` that leads to a file which may be attached."""
    search = _Search(board, task_file)
    attachments = []
    sizes: dict[Path, int] = {}
    links_by_path = {link.path: link for link in links.find(text)}
    for link in links_by_path.values():
        attachment = search.find(link)
        if attachment is None:
            continue
        file = attachment.file
        sizes[file] = size_of(file) or 0
        problem = why_unattachable(file, os.path.relpath(file, board.layout.root), sizes[file], sum(sizes.values()))
        if problem:
            del sizes[file]
        attachments.append(replace(attachment, problem=problem))
    return attachments


def any_travels(board: Board, task_file: TaskFile, text: str) -> bool:
    """Whether any attachment must move with the task. Unlike `find_attachments`, this never walks the whole queue."""
    search = _Search(board, task_file, by_name=False)
    for link in links.find(text):
        attachment = search.find(link)
        if attachment and attachment.travels:
            return True
    return False


def first_problem(board: Board, task_file: TaskFile) -> BadAttachment | None:
    """Why the task cannot start, if a file that it links to is the cause."""
    for attachment in find_attachments(board, task_file, task_file.text()):
        if attachment.problem:
            return attachment.problem
    return None


def size_of(file: Path) -> int | None:
    """The size of a plain file, or None for anything else."""
    signature = files.signature(file)
    if signature and os.path.isfile(file):
        return signature[1]
    return None


def why_unattachable(file: Path, name: str, size: int, total: int) -> BadAttachment | None:
    """Why a file cannot be attached. `total` is the size of the task's attachments, including this file."""
    if not os.access(file, os.R_OK):
        cause = f"the attachment {markdown.inline(name)} cannot be read"
        return BadAttachment(cause, "Give yourself permission to read it.")
    return why_too_large(name, size, total)


def why_too_large(name: str, size: int, total: int) -> BadAttachment | None:
    fix = "Make it smaller, or leave it out and name a place where the agent can read it."
    shown = markdown.inline(name)
    if size > MAX_BYTES:
        return BadAttachment(f"the attachment {shown} is over the limit of {MAX_BYTES // 2**20} MiB", fix)
    if total > MAX_TOTAL_BYTES:
        return BadAttachment(f"with {shown}, the attachments are over the limit of {MAX_TOTAL_BYTES // 2**20} MiB", fix)
    return None


def may_attach(layout: Layout, file: Path) -> bool:
    """False for files outside the queue, and for its git folder, caches, settings, records and tasks.

    For a symlink, both the link and its target must pass.
    """
    for path in (file, Path(os.path.realpath(file))):
        if not path.is_relative_to(layout.root) or path == layout.root:
            return False
        top, *rest = (part.lower() for part in path.relative_to(layout.root).parts)
        if top.startswith((".", SETTINGS)) or top in ("lanes", "prompts") or ".git" in rest:
            return False
        if top == "notes" and len(rest) == 2 and rest[1].endswith(".json"):
            return False
        if top in tuple(State) and len(rest) == 1 and names.task_id(path.name):
            return False
    return True


def linked_by_others(board: Board, state: State, file_names: Collection[str], excluding: str) -> set[str]:
    """Which of the names a task in this folder, other than `excluding`, needs beside it. This reads all its tasks."""
    needed: set[str] = set()
    if not file_names:
        return needed
    comparable_names = {name: links.comparable_name(name) for name in file_names}
    for listed in files.list_folder(board.layout.folders[state]):
        task_id = names.task_id(listed)
        if task_id is None or task_id == excluding:
            continue
        linked = board.linked_names(state, listed)
        for name, comparable in comparable_names.items():
            if comparable not in linked:
                continue
            has_its_own = os.path.exists(board.layout.attachments(task_id) / name)
            if not has_its_own and not board.record(task_id).step:
                needed.add(name)
        if len(needed) == len(comparable_names):
            break
    return needed


class _Search:
    """Follows one task's links. With `by_name`, the last resort is a search of the whole queue for the file's name."""

    def __init__(self, board: Board, task_file: TaskFile, by_name: bool = True) -> None:
        self._board = board
        self._layout = board.layout
        self._task_file = task_file
        self._by_name = by_name

    def find(self, link: Link) -> Attachment | None:
        for file, travels in self._candidates(link):
            if os.path.isfile(file) and may_attach(self._layout, file):
                return Attachment(link, file, travels)
        return None

    def _candidates(self, link: Link) -> Iterator[tuple[Path, bool]]:
        """Where the file may be, the likeliest first, and whether it would travel with the task from there."""
        layout = self._layout
        if link.path.startswith(("../", "/")):  # such a link works from every folder
            yield Path(os.path.normpath(self._task_file.path.parent / link.path)), False
            yield layout.root / link.path.lstrip("/"), False
            return
        for folder in self._own_folders(link):
            yield folder / link.path, True
        if link.kind != "wiki" and self._is_in_repository(link.path):
            return
        # Another task may have taken the file along, or it may have been saved to todo/ after this task had left.
        for state in (State.TODO, State.BLOCKED, State.DOING, State.DONE):
            yield layout.folders[state] / link.path, True
        yield layout.root / link.path, False
        if self._by_name and (link.kind == "wiki" or link.path == link.name):
            for file in self._files_named(link):
                yield file, False

    def _own_folders(self, link: Link) -> Iterator[Path]:
        layout = self._layout
        task_file = self._task_file
        record = task_file.record
        here = task_file.path.parent
        moved_by_hand = record.state not in (None, task_file.state)
        is_here = os.path.exists(here / link.path)
        if moved_by_hand and is_here and not linked_by_others(self._board, task_file.state, [link.name], task_file.id):
            yield here  # the user has moved the file along with the task, or has put a new one there
        yield layout.attachments(task_file.id)
        sponsor = record.relations.sponsor
        if sponsor and (record.step or record.state is None):  # the task's text was taken from its sponsor's
            yield layout.attachments(sponsor)
            yield layout.folders[self._board.record(sponsor).state or State.TODO]
        if record.state:
            yield layout.folders[record.state]
        yield here

    def _is_in_repository(self, path: str) -> bool:
        task_file = self._task_file
        repo = task_file.record.claim.repo or task_file.task.repo or load_config(self._board.layout).project
        return bool(repo and os.path.exists(os.path.join(os.path.expanduser(repo), path)))

    def _files_named(self, link: Link) -> Iterator[Path]:
        """Search as Obsidian does: in any folder, ignoring case, and with `.md` optional in a wiki link."""
        wanted = [link.path]
        if link.kind == "wiki":
            if self._board.get(link.name.removesuffix(".md")):
                return  # the link is to a task
            wanted.append(f"{link.path}.md")
        for path in wanted:
            for file in self._all_files.get(links.comparable_name(os.path.basename(path)), []):
                # Many tasks have a PLAN.md in their notes, and a markdown link to that name means none of them.
                if link.kind != "wiki" and Path(file).parent.parent.is_relative_to(self._layout.notes):
                    continue
                if links.comparable_name(file).endswith(f"/{links.comparable_name(path)}"):
                    yield Path(file)

    @cached_property
    def _all_files(self) -> dict[str, list[str]]:
        """The queue's files by comparable name. The files in `notes/` come last."""
        found: dict[str, list[str]] = {}
        for folder, subfolders, file_names in os.walk(self._layout.root):
            visible = [name for name in subfolders if not name.startswith(".")]
            subfolders[:] = sorted(visible, key=lambda name: (name == "notes", name))
            for name in file_names:
                found.setdefault(links.comparable_name(name), []).append(f"{folder}/{name}")
        return found
