"""The queue's git repository, and which of its paths are tasks."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from mdfleet.config.layout import Layout
from mdfleet.git.command import NO_HOOKS, Git
from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.system import files
from mdfleet.system.locks import Lock

TASK_FOLDERS = tuple(f"{state}/" for state in State)

_LARGE_INDEX_BYTES = 500_000  # about 5,000 files
# The user's own git settings must not hide, convert or sign what is recorded.
_OPTIONS = (*NO_HOOKS, "-c", "core.excludesFile=", "-c", "core.autocrlf=false", "-c", "log.showSignature=false")


class Head(NamedTuple):
    """The last commit and its date. A new queue has none."""

    commit: str = ""
    time: int = 0


def read_head(layout: Layout) -> Head:
    found = queue_git(layout).maybe("log", "-1", "--format=%H %ct", "HEAD", "--")
    if not found:
        return Head()
    commit, seconds = found.split()
    return Head(commit, int(seconds))


def queue_git(layout: Layout, work_tree: Path | None = None) -> Git:
    """Git for the queue's repository. It reads files from `work_tree` if that is given, and else from the queue."""
    folder = work_tree or layout.root
    return Git(folder, (*_OPTIONS, git_dir_option(layout), f"--work-tree={folder}"))


def read_blob(root: Path, digest: str) -> bytes:
    """A version of a file in the history of the queue at `root`. It is empty if there is no such version."""
    return os.fsencode(Git(root / ".git", ("--git-dir=.",)).attempt("cat-file", "blob", digest).out)


def audit_lock(layout: Layout) -> Lock:
    """The lock that is held for the whole of a commit."""
    return Lock(layout.private / "audit.lock")


def git_dir_option(layout: Layout) -> str:
    return f"--git-dir={layout.root / '.git'}"


def is_large(layout: Layout) -> bool:
    """Whether the queue has so many files that a commit takes longer than all the rest of a command."""
    signature = files.signature(layout.root / ".git" / "index")
    return signature is not None and signature[1] > _LARGE_INDEX_BYTES


def task_at(path: str) -> str | None:
    """The id of the task whose file has this path within the queue. None for any other file."""
    folder, _, name = path.rpartition("/")
    if f"{folder}/" not in TASK_FOLDERS or names.is_readme(name):
        return None
    return names.task_id(name)
