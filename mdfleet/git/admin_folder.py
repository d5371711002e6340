"""The administrative folder that git keeps for each linked worktree, at `.git/worktrees/NAME`."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.errors import MdfleetError
from mdfleet.git import config_overrides
from mdfleet.git.command import git_dir_of
from mdfleet.git.index import SPARSE_PATTERNS, TEMPORARY_PREFIX
from mdfleet.git.repository import Repository
from mdfleet.system import files

PRIVATE = "private"  # This subfolder stands in for the repository's git folder; see `private_git.py`.
EXCLUDES = f"{PRIVATE}/excludes"  # This file exists if the task has added to its own `info/exclude`.
_PRIVATE_LINK = f"./{PRIVATE}\n"  # libgit2 takes a path as relative only if it starts with a dot.
_LOCKS = ("index.lock", "HEAD.lock")
# An unfinished or killed git operation leaves these files and folders behind.
_LEFTOVERS = (
    *_LOCKS,
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "BISECT_LOG",
    "BISECT_START",
    "refs/bisect",
    "refs/worktree",
    "ORIG_HEAD",
    "REBASE_HEAD",
    SPARSE_PATTERNS,
)


def register(repo: Repository, path: Path, commit: str) -> Path:
    """Add an empty worktree at `path` and return its administrative folder. The caller holds the pool's lock."""
    remove_half_registered(repo, path.parent)
    options = ("--quiet", "--force", "--force", "--detach", "--no-checkout")
    try:
        repo.git(*config_overrides.ACCURATE, "worktree", "add", *options, str(path), commit)
    except MdfleetError:
        remove_half_registered(repo, path.parent)
        raise
    return git_dir_of(path)


def remove_half_registered(repo: Repository, pool_folder: Path) -> None:
    """Unregister the worktrees that a killed `git worktree add` began in a pool. The caller holds the pool's lock.

    Such a worktree stays locked against pruning, and can make every git command that lists worktrees fail.
    """
    for admin in list_all(repo.common_dir):
        if not os.path.exists(f"{admin}/locked") or os.path.exists(f"{admin}/index"):
            continue
        worktree = worktree_of(admin)
        if worktree and worktree.parent == pool_folder:
            files.remove(admin)


def list_all(common_dir: Path, leave_out: str = "/") -> list[Path]:
    """List the administrative folders of a repository's linked worktrees, except those with `leave_out` in the name."""
    parent = common_dir / "worktrees"
    return [parent / name for name in files.list_folder(parent) if leave_out not in name]


def worktree_of(admin: Path) -> Path | None:
    """Return the worktree that an administrative folder links back to."""
    back_link = files.read_text(f"{admin}/gitdir").strip()
    if not back_link:
        return None
    return Path(os.path.dirname(os.path.normpath(os.path.join(admin, back_link))))


def rebase_start(admin: Path) -> str:
    """Return the commit that a rebase in progress started from, or an empty string if there is no rebase."""
    for folder in ("rebase-merge", "rebase-apply"):
        commit = files.read_text(admin / folder / "orig-head")
        if commit:
            return commit.strip()
    return ""


def is_private(admin: Path) -> bool:
    """Whether git in this worktree uses the private folder, so that its branches are not the user's."""
    return files.read_text(f"{admin}/commondir") == _PRIVATE_LINK


def use_private(admin: Path) -> None:
    # `git clone PATH` refuses a repository whose objects are behind a link. If it finds this file, it fetches them
    # instead of copying them. Nothing else reads a `shallow` in this folder.
    (admin / "shallow").touch()
    files.atomic_write(admin / "commondir", _PRIVATE_LINK)


def use_shared(admin: Path) -> None:
    if is_private(admin):
        files.atomic_write(admin / "commondir", "../..\n")
        _remove(admin, "shallow")


def exclude_options(admin: Path) -> tuple[str, ...]:
    """Return the options with which git leaves out the files that the task has excluded."""
    if (admin / EXCLUDES).exists():
        return ("-c", f"core.excludesFile={admin / EXCLUDES}")
    return ()


def remove_excludes(admin: Path) -> None:
    _remove(admin, EXCLUDES)


def remove_locks(admin: Path) -> None:
    _remove(admin, *_LOCKS)


def remove_leftovers(admin: Path) -> None:
    use_shared(admin)
    temporary_indexes = [name for name in files.list_folder(admin) if name.startswith(TEMPORARY_PREFIX)]
    _remove(admin, *_LEFTOVERS, *temporary_indexes)


def _remove(admin: Path, *names: str) -> None:
    for name in names:
        if os.path.lexists(f"{admin}/{name}"):
            files.remove(admin / name)
