"""Files that a task's own check needs and the repository does not have, such as a script that reproduces a bug.

They are attached to the task as one patch, which keeps their paths and modes. Under their own names, a test runner
in the user's checkout would find them in the queue's folder and run them.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from mdfleet.checks.check import Check
from mdfleet.errors import MdfleetError
from mdfleet.git import index
from mdfleet.git.repository import Repository
from mdfleet.git.trees import EXECUTABLE, REGULAR, TreeEntry
from mdfleet.store.board import Board

NAME = "check-files.patch"


def pack(repo: Repository, checkout: Path, paths: Iterable[str]) -> bytes:
    """Return a patch that adds these files of the checkout."""
    entries = []
    for path in paths:
        blob = repo.git("hash-object", "-w", "--no-filters", "--", str(checkout / path))
        mode = EXECUTABLE if os.access(checkout / path, os.X_OK) else REGULAR
        entries.append(TreeEntry(path, mode, blob))
    if not entries:
        return b""
    empty = _empty_tree(repo)
    return os.fsencode(repo.diff(empty, index.replace_entries(repo.git, empty, entries), "--patch", "--binary") + "\n")


def add_to(repo: Repository, commit: str, patch: bytes) -> str:
    """Return a scratch commit that has the patch's files too. They replace any files with the same paths."""
    if not patch:
        return commit
    empty = _empty_tree(repo)
    with index.of_commit(repo.git, empty) as git:
        applied = git.attempt("apply", "--cached", "--whitespace=nowarn", stdin=os.fsdecode(patch))
        if applied.code:
            raise MdfleetError(f"{NAME} cannot be applied: {applied.err.strip()}", "It may only add whole files.")
        added = repo.changes(empty, git("write-tree"))
    return repo.scratch_commit(index.replace_entries(repo.git, commit, added), [commit], "Files for a check")


def grouped(board: Board, checks: Iterable[Check]) -> list[tuple[bytes, list[Check]]]:
    """Split checks into the groups that can run as one job, in order and each with its patch."""
    groups = itertools.groupby(checks, key=lambda check: attached_for(board, check))
    return [(patch, list(group)) for patch, group in groups]


def attached_for(board: Board, check: Check) -> bytes:
    """Return the patch for a task's own check. It is empty for a lane's check and the queue's."""
    file = board.layout.attachments(check.scope) / NAME
    if not check.scope or not file.is_file():
        return b""
    task_file = board.get(check.scope)
    if task_file is None or task_file.task.check != check.command:
        return b""
    return file.read_bytes()


def _empty_tree(repo: Repository) -> str:
    return repo.git("mktree")
