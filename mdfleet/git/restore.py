"""Refilling a worktree whose folder was deleted and created again. Otherwise the task would delete every file."""

from __future__ import annotations

from mdfleet.git import index
from mdfleet.git.command import Git, nul_separated
from mdfleet.git.obstacles import is_vacant


def restore_if_wiped(git: Git, commit: str) -> list[str]:
    """If at least half of the files differ from `commit`, restore the missing files and return their paths."""
    with index.of_commit(git, commit) as git:
        tracked = git.fields("ls-files", "-z")
        differing = index.differing_files(git)
        if 2 * len(differing) < len(tracked):
            return []
        missing = [path for path in differing if is_vacant(git.folder, path)]
        git("checkout-index", "-z", "--stdin", stdin=nul_separated(missing))
    return missing
