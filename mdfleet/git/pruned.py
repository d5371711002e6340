"""Noticing and repairing what `git gc --prune=now` does to work under way.

That command deletes every object that nothing led to when it began, even if a ref or an index names it by its end.
"""

from __future__ import annotations

from pathlib import Path

from mdfleet.git.command import Git
from mdfleet.system import files

# Objects that a partial clone has yet to fetch are not missing.
_WALK_OBJECTS = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor")


def require_whole(git: Git, work: str) -> None:
    """Raise GitError unless the repository has every object that saved work adds to its base."""
    git(*_WALK_OBJECTS, work, "--not", f"{work}^", "--")


def is_whole(git: Git, work: str) -> bool:
    return git.maybe(*_WALK_OBJECTS, work, "--not", f"{work}^", "--") is not None


def forget_missing_objects(git: Git, admin: Path, base: str) -> None:
    """Delete a worktree's index, and point its HEAD at `base`, if they name missing objects. No file is changed."""
    if git.maybe(*_WALK_OBJECTS, "--single-worktree", "--indexed-objects", "HEAD", "--not", base, "--") is not None:
        return
    files.remove(admin / "index")
    if git.maybe(*_WALK_OBJECTS, "HEAD", "--not", base, "--") is None:
        files.remove(admin / "logs/HEAD")
        files.atomic_write(admin / "HEAD", f"{base}\n")
