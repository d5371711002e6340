"""Putting back the files of the user's checkout that a failed fast-forward has changed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from mdfleet.git import index
from mdfleet.git.command import Git, nul_separated
from mdfleet.git.obstacles import is_vacant, other_kind_at
from mdfleet.git.trees import Change, TreeEntry


def undo(git: Git, changes: Sequence[Change]) -> None:
    """Undo as much of `changes` as git has made. Whatever else is at their paths is the user's, and is left alone."""
    still_old = _matching_files(git, [change.old for change in changes])
    touched = [change for change in changes if change.path not in still_old]
    already_new = _matching_files(git, touched)
    for change in touched:
        file = git.folder / change.path
        if change.path in already_new or _is_partly_written(git, change):
            file.unlink()
        if not change.deleted and not other_kind_at(git.folder, change.path):
            with contextlib.suppress(OSError):  # Only empty folders go.
                os.removedirs(file.parent)

    users_files = {change.path for change in touched if _has_file(git, change.path)}
    index.set_entries(git, [change.old for change in changes if change.path not in users_files])
    missing = [change.path for change in touched if not change.old.deleted and is_vacant(git.folder, change.path)]
    git("checkout-index", "--index", "-z", "--stdin", stdin=nul_separated(missing))


def _matching_files(git: Git, entries: Sequence[TreeEntry]) -> set[str]:
    """Return the paths at which the checkout has exactly the file or link in `entries`."""
    present = [entry for entry in entries if entry.is_blob and _has_file(git, entry.path)]
    if not present:
        return set()
    with index.of_commit(git, "--empty") as scratch:
        index.set_entries(scratch, present)
        return {entry.path for entry in present}.difference(index.differing_files(scratch))


def _has_file(git: Git, path: str) -> bool:
    return os.path.lexists(git.folder / path) and not other_kind_at(git.folder, path)


def _is_partly_written(git: Git, change: Change) -> bool:
    """Whether a file contains the beginning of its new contents and nothing else, as when git died while writing."""
    file = git.folder / change.path
    if not change.is_file or not _has_file(git, change.path) or file.is_symlink() or not file.is_file():
        return False
    whole = os.fsencode(git.attempt("cat-file", "--filters", f"--path={change.path}", change.blob).out)
    return whole.startswith(file.read_bytes())
