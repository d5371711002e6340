"""Filling a worktree again after its folder was deleted and made anew, which is no wish to delete every file."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.git.command import Git, nul_separated


def missing_files(git: Git, commit: str) -> list[str]:
    """If the folder has lost most of `commit`, put back what is missing and return it. `git` has a spare index.

    Whatever is in the folder stays as it is.
    """
    git("read-tree", commit)
    git.attempt("update-index", "-q", "--refresh")
    tracked = git.fields("ls-files", "-z")
    differing = git.fields("diff-files", "-z", "--name-only")
    if 2 * len(differing) < len(tracked):
        return []
    missing = [path for path in differing if _is_free(git.folder, path)]
    git("checkout-index", "-z", "--stdin", stdin=nul_separated(missing))
    return missing


def _is_free(folder: Path, path: str) -> bool:
    """Whether nothing is at `path`, and no file or link is where one of its folders should be."""
    if os.path.lexists(folder / path):
        return False
    parents = (folder / parent for parent in Path(path).parents)
    return not any(parent.is_symlink() or parent.is_file() for parent in parents)
