"""Checking a commit out in a worktree, whatever the last task or check has left there."""

from __future__ import annotations

import os

from mdfleet.git import admin_folder, git_crypt, submodules
from mdfleet.git.index import IndexHealth
from mdfleet.git.worktree_folder import WorktreeFolder
from mdfleet.git.worktree_repair import repaired_git
from mdfleet.system import files, folders

_MAX_CLEAN_PASSES = 10


def check_out(folder: WorktreeFolder, commit: str, same_task: bool = False) -> None:
    """Leave only the files of `commit` and ignored files. The worktree is created if git has lost it."""
    read_only = folder.tidy().read_only
    health = folder.index.health(repaired_git(folder)) if folder.intact else IndexHealth.LOST
    is_new = health is IndexHealth.LOST
    if is_new:
        folder.create(commit)
    elif read_only:  # Git does not record this mode, so the checkout could leave such a file as it is.
        for name in set(read_only).intersection(repaired_git(folder).fields("ls-files", "-z")):
            files.remove(folder.path / name)
    admin_folder.remove_leftovers(folder.admin)
    if not same_task:
        admin_folder.remove_excludes(folder.admin)
    keys_changed = git_crypt.share_keys(folder.repo.root, folder.admin)
    # A checkout skips the files that the index lists as current or as flagged. Without an index it writes them all.
    if health is IndexHealth.SKIPS_FILES or keys_changed or _has_other_attributes(folder, commit):
        files.remove(folder.index.file)
    git = repaired_git(folder)
    git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
    folder.index.mark_good()
    if not is_new:
        _remove_untracked(folder)
    submodules.update(folder.path, folder.repo.common_dir, folder.config)


def remove_sandbox_changes(folder: WorktreeFolder) -> None:
    """Forget what the last task or check changed in the folders that its sandbox showed."""
    for shown in [folder.path / name for name in folder.slot.shown]:
        if not folders.passes_through_symlink(shown.parent) and shown.parent.is_dir():
            files.remove(shown)
    if folder.sandbox_writes.exists():
        folders.delete_soon(folder.sandbox_writes, folder.path.parent)


def _remove_untracked(folder: WorktreeFolder) -> None:
    for _ in range(_MAX_CLEAN_PASSES):  # Removing a stray .gitignore uncovers the files that it hid.
        git = repaired_git(folder)
        if ".gitignore" not in git("clean", "-ffd"):
            return


def _has_other_attributes(folder: WorktreeFolder, commit: str) -> bool:
    changes = folder.repo.changes(folder.head or commit, commit)
    return any(os.path.basename(change.path) == ".gitattributes" for change in changes)
