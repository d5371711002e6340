"""Finding a task's attachments. Nothing is recorded about them: each link is followed afresh.

A file that lies beside a task moves with it. If another task's file has that name in the next folder, it is kept in
the task's own folder, `notes/ID/attachments/`, which is therefore looked in first.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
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
    from mdfleet.store.reader import TaskFile

MAX_BYTES = 25 * 2**20
MAX_TOTAL_BYTES = 100 * 2**20


class BadAttachment(BadInput):
    """A file is too large to attach, or cannot be read."""


@dataclass(frozen=True)
class Attachment:
    link: Link
    file: Path
    travels: bool  # whether the link works only while the file lies beside the task
    problem: BadAttachment | None = None


def of(board: Board, task_file: TaskFile, text: str) -> list[Attachment]:
    """One for each path in the links of `text` that leads to a file which may be attached."""
    search = _Search(board, task_file)
    found, sizes = [], {}
    for link in {link.path: link for link in links.find(text)}.values():
        for file, travels in search.places(link):
            size = size_of(file)
            if size is not None and may_attach(board.layout, file):
                sizes[file] = size
                problem = refusal(file, os.path.relpath(file, board.layout.root), size, sum(sizes.values()))
                if problem:
                    del sizes[file]
                found.append(Attachment(link, file, travels, problem))
                break
    return found


def problem(board: Board, task_file: TaskFile) -> BadAttachment | None:
    """Why the task cannot start, if a file that it links to is the cause."""
    return next((found.problem for found in of(board, task_file, task_file.text()) if found.problem), None)


def size_of(file: Path) -> int | None:
    """None unless it is a plain file."""
    signature = files.signature(file)
    return signature[1] if signature and os.path.isfile(file) else None


def refusal(file: Path, name: str, size: int, total: int) -> BadAttachment | None:
    """Why a file cannot be attached. `total` is the size of the task's attachments with this one."""
    fix = "Make it smaller, or leave it out and name a place where the agent can read it."
    shown = markdown.inline(name)
    if not os.access(file, os.R_OK):
        return BadAttachment(f"the attachment {shown} cannot be read", "Give yourself permission to read it.")
    if size > MAX_BYTES:
        return BadAttachment(f"the attachment {shown} is over the limit of {MAX_BYTES // 2**20} MiB", fix)
    if total > MAX_TOTAL_BYTES:
        return BadAttachment(f"with {shown}, the attachments are over the limit of {MAX_TOTAL_BYTES // 2**20} MiB", fix)
    return None


def may_attach(layout: Layout, file: Path) -> bool:
    """Not what is outside the queue, nor its git folder, caches, settings, records or tasks. Symlinks are followed."""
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


def is_linked(board: Board, state: State, name: str, but_for: str) -> bool:
    """Whether a task in this folder, other than `but_for`, needs a file of this name beside it."""
    for listed in files.names_in(board.layout.folders[state]):
        task_id = names.task_id(listed)
        if task_id is None or task_id == but_for:
            continue
        if links.plain_name(name) in board.linked_names(state, listed):
            has_its_own = os.path.exists(board.layout.attachments(task_id) / name)
            if not has_its_own and not board.record(task_id).step:
                return True
    return False


class _Search:
    def __init__(self, board: Board, task_file: TaskFile) -> None:
        self._board, self._layout, self._task_file = board, board.layout, task_file

    def places(self, link: Link) -> Iterator[tuple[Path, bool]]:
        """Where the file may be, the likeliest first, and whether it would travel with the task from there."""
        layout, task_file = self._layout, self._task_file
        beside = Path(os.path.normpath(task_file.path.parent / link.path))
        if link.path.startswith(("../", "/")):  # it works from every folder
            yield beside, False
            yield layout.root / link.path.lstrip("/"), False
            return
        for folder in self._own_folders(link):
            yield folder / link.path, True
        if link.kind != "wiki" and self._is_in_repository(link.path):
            return
        # Another task took it along, or it was saved to todo/ after this task had left.
        for state in (State.TODO, State.BLOCKED, State.DOING, State.DONE):
            yield layout.folders[state] / link.path, True
        yield layout.root / link.path, False
        if link.kind == "wiki" or link.path == link.name:
            for file in self._by_name(link):
                yield file, False

    def _own_folders(self, link: Link) -> Iterator[Path]:
        layout, task_file, record = self._layout, self._task_file, self._task_file.record
        here = task_file.path.parent
        moved_by_hand = record.state not in (None, task_file.state)
        is_here = os.path.exists(here / link.path)
        if moved_by_hand and is_here and not is_linked(self._board, task_file.state, link.name, but_for=task_file.id):
            yield here  # the person brought it along, or put a new one there
        yield layout.attachments(task_file.id)
        if record.relations.sponsor and (record.step or record.state is None):  # its text came from its workflow's task
            yield layout.attachments(record.relations.sponsor)
            yield layout.folders[self._board.record(record.relations.sponsor).state or State.TODO]
        if record.state:
            yield layout.folders[record.state]
        yield here

    def _is_in_repository(self, path: str) -> bool:
        task_file = self._task_file
        repo = task_file.record.claim.repo or task_file.task.repo or load_config(self._board.layout).project
        return bool(repo and os.path.exists(os.path.join(os.path.expanduser(repo), path)))

    def _by_name(self, link: Link) -> Iterator[Path]:
        """As Obsidian finds it: anywhere, in any case, and a note without its `.md`."""
        wanted = [link.path]
        if link.kind == "wiki":
            if self._board.get(link.name.removesuffix(".md")):
                return
            wanted.append(f"{link.path}.md")
        for path in wanted:
            for file in self._all_files.get(links.plain_name(os.path.basename(path)), []):
                # Many tasks have a PLAN.md in their notes, and a markdown link to that name means none of them.
                if link.kind != "wiki" and Path(file).parent.parent.is_relative_to(self._layout.notes):
                    continue
                if links.plain_name(file).endswith(f"/{links.plain_name(path)}"):
                    yield Path(file)

    @cached_property
    def _all_files(self) -> dict[str, list[str]]:
        """The queue's files by plain name. Those in `notes/` come last."""
        found: dict[str, list[str]] = {}
        for folder, inner, listed in os.walk(self._layout.root):
            inner[:] = sorted((name for name in inner if name[0] != "."), key=lambda name: (name == "notes", name))
            for name in listed:
                found.setdefault(links.plain_name(name), []).append(f"{folder}/{name}")
        return found
