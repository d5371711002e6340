"""Chooses the files to commit, and puts them into git's index.

The last commit must hold the files as they were when the journal was read. So they are read under the board's lock,
and handed to git after the lock is released. Only large notes and attachments are left for git to read. If such a file
has moved again by then, the next commit records it at its new path.
"""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mdfleet.config.layout import Layout
from mdfleet.git import index, trees
from mdfleet.git.command import Git, nul_separated
from mdfleet.model import names
from mdfleet.model.events import Event
from mdfleet.store.audit import writer
from mdfleet.store.audit.commit import Blob, Tree
from mdfleet.store.audit.repository import TASK_FOLDERS, queue_git, task_at
from mdfleet.store.board import Board
from mdfleet.store.notes import replies
from mdfleet.system import files, folders

# This lets `git status` save the file times that it finds. Without that, it would read a file that was staged from
# memory, or every file of a queue that was itself copied, again at each commit.
_REFRESH_INDEX = {"GIT_OPTIONAL_LOCKS": "1"}
_LARGE_FILE_BYTES = 64 * 1024


@dataclass
class Staged:
    """The files that differ between the last commit and git's index, and those that the journal's events name."""

    old: Tree = field(default_factory=dict)
    new: Tree = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)  # when each was last saved, moved or deleted

    def differing(self) -> set[str]:
        return {path for path in {*self.old, *self.new} if self.old.get(path) != self.new.get(path)}


def changed_paths(layout: Layout, unsettled: Collection[str]) -> set[str]:
    """The recorded files that differ from the last commit. This looks at every file, so it is slow in a large queue."""
    changed = set()
    for line in queue_git(layout).fields("status", "--porcelain", "-z", "--no-renames", "-uall", env=_REFRESH_INDEX):
        path = line[3:]
        # An attachment beside a task is recorded once a move has committed it.
        is_tracked_attachment = path.startswith(TASK_FOLDERS) and not line.startswith("??")
        if path not in unsettled and (is_tracked_attachment or _is_recorded(path)):
            changed.add(path)
    return changed


def _is_recorded(path: str) -> bool:
    name = path.rpartition("/")[2]
    if path.startswith(".mdfleet/"):
        return False  # Logs may hold secrets, so they stay out even if .gitignore is gone.
    if path.startswith(TASK_FOLDERS):
        return name == ".gitkeep" or names.is_readme(name) or task_at(path) is not None
    return bool(name)


def missing_paths(layout: Layout, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(layout.root / path)]


def paths_to_commit(board: Board, changed: Iterable[str], events: Iterable[Event]) -> set[str]:
    """The changed paths and those that the events touched, which may have changed after `changed_paths` looked."""
    paths = set(changed)
    for event in events:
        paths.update([*_named_by(event), *event.attachments])
        if event.task:
            for latest_reply in replies.list_replies(board.layout, event.task)[-1:]:
                paths.add(f"notes/{event.task}/{latest_reply.name}")
    paths.discard("")

    # A task's new path is committed with its old one, or the move would read as a deletion.
    for path in missing_paths(board.layout, paths):
        task_id = task_at(path)
        if task_id:
            paths.update(copy.place for copy in board.copies(task_id))
    return paths


def _named_by(event: Event) -> list[str]:
    paths = [event.source, event.target]
    if event.task:
        paths.append(f"notes/{event.task}/record.json")
    return [path for path in paths if path]


class Contents(NamedTuple):
    mode: str
    data: bytes = b""


@dataclass
class FilesToStage:
    small: dict[str, Contents] = field(default_factory=dict)
    large: list[str] = field(default_factory=list)
    times: dict[str, float] = field(default_factory=dict)  # when each was last saved, moved or deleted


def read_files(layout: Layout, paths: Iterable[str]) -> FilesToStage:
    """A file that cannot be read is left out, since it would make the whole commit fail."""
    found = FilesToStage()
    is_behind_link = functools.cache(folders.passes_through_symlink)
    for path in sorted(paths):
        file = layout.root / path
        with contextlib.suppress(OSError):
            found.times[path] = _change_time(file)
        if is_behind_link(file.parent):
            continue  # Git records a link to a folder, and nothing behind the link.
        try:
            contents = _read(file, is_needed_now=bool(task_at(path)) or path.endswith("/record.json"))
        except (FileNotFoundError, NotADirectoryError):
            contents = Contents(trees.ABSENT)
        except PermissionError:
            continue
        if contents:
            found.small[path] = contents
        else:
            found.large.append(path)
    return found


def _change_time(file: Path) -> float:
    """When a file was last saved or moved. A deleted file has the time of the last change to its folder."""
    while not os.path.lexists(file):
        file = file.parent
    return file.lstat().st_ctime


def _read(file: Path, is_needed_now: bool) -> Contents | None:
    """Returns None for a file that git is to read."""
    status = file.lstat()
    if stat.S_ISLNK(status.st_mode):
        return Contents(trees.SYMLINK, os.fsencode(os.readlink(file)))
    if not stat.S_ISREG(status.st_mode):
        return Contents(trees.ABSENT)
    with file.open("rb", buffering=0) as opened:
        if status.st_size > _LARGE_FILE_BYTES and not is_needed_now:
            return None
        is_executable = status.st_mode & stat.S_IXUSR
        return Contents(trees.EXECUTABLE if is_executable else trees.REGULAR, opened.read())


def stage(layout: Layout, found: FilesToStage) -> None:
    git = queue_git(layout)
    if found.small:
        writer.write_blobs(layout, [data for mode, data in found.small.values() if mode != trees.ABSENT])
        entries = [trees.TreeEntry(path, mode, files.digest(data)) for path, (mode, data) in found.small.items()]
        index.set_entries(git, entries)
    if found.large:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(found.large))


def read_staged(git: Git, events: Iterable[Event], found: FilesToStage) -> Staged:
    staged = Staged(times=found.times)
    fields = git.fields("diff", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev")
    for change, path in zip(fields[0::2], fields[1::2], strict=True):
        old_mode, new_mode, old_digest, new_digest, status = change.removeprefix(":").split()
        if status != "A":
            staged.old[path] = Blob(old_digest, old_mode)
        if status != "D":
            staged.new[path] = Blob(new_digest, new_mode)

    named = {path for event in events for path in _named_by(event)}
    for path, digest in _committed_digests(git, list(named - staged.old.keys() - staged.new.keys())).items():
        mode = trees.REGULAR
        if path in found.small:
            mode = found.small[path].mode
        staged.old[path] = staged.new[path] = Blob(digest, mode)
    return staged


def _committed_digests(git: Git, paths: list[str]) -> dict[str, str]:
    if not paths:
        return {}
    questions = "".join(f"HEAD:{path}\n" for path in paths)
    answers = git("cat-file", "--batch-check=%(objectname)", stdin=questions).split("\n")
    return {path: answer for path, answer in zip(paths, answers, strict=True) if not answer.endswith(" missing")}
