"""Repairing a worktree whose `.git` file, HEAD, index or files an agent or a crash has damaged."""

from __future__ import annotations

import os
import re

from mdfleet.errors import MdfleetError
from mdfleet.git import pruned, restore, saved_work, submodules
from mdfleet.git.command import Git, git_dir_of
from mdfleet.git.worktree_folder import WorktreeFolder
from mdfleet.system import files

_VALID_HEAD = re.compile(r"ref: |[0-9a-f]{40}")


def repaired_git(folder: WorktreeFolder) -> Git:
    """Return the worktree's git, once its `.git` file is in order."""
    if not folder.intact:
        raise MdfleetError(f"the worktree {folder.path} is gone", "It is rebuilt from the saved work.")
    _repair_git_file(folder)
    return folder.unchecked_git()


def repair_head_and_index(folder: WorktreeFolder) -> None:
    """Make git work again in a worktree whose index or HEAD is damaged."""
    if not _VALID_HEAD.match(files.read_text(folder.admin / "HEAD")):  # A power cut can leave the file empty.
        files.atomic_write(folder.admin / "HEAD", f"{folder.slot.base}\n")
    git = repaired_git(folder)
    pruned.forget_missing_objects(git, folder.admin, folder.slot.base)
    folder.index.repair(git)


def _repair_git_file(folder: WorktreeFolder) -> None:
    """Without the worktree's `.git` file, an agent's git would act on whatever repository it finds instead."""
    git_file = folder.path / ".git"
    link = f"gitdir: {folder.slot.admin}\n"
    if not git_file.is_symlink():
        if files.read_text(git_file) == link or git_dir_of(folder.path) == folder.admin:
            return
        if git_file.is_dir() and folder.slot.base:
            folder.move_to_rescued(git_file)
    files.remove(git_file)
    # The files come back first, so that after a crash the missing `.git` shows that the repair is unfinished.
    restored = _restore_files(folder)
    files.atomic_write(git_file, os.fsencode(link))
    submodules.update(folder.path, folder.repo.common_dir, folder.config, only=restored)


def _restore_files(folder: WorktreeFolder) -> list[str]:
    """If the task's files were deleted along with `.git`, restore them as they were last saved or committed."""
    if not folder.slot.base:
        return []
    latest = saved_work.unsaved_commit(folder) or saved_work.last_saved_commit(folder)
    restored = restore.restore_if_wiped(folder.unchecked_git(), latest)
    if restored:
        saved_work.save_last_commit(folder)
    return restored
