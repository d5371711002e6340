"""Deleting the worktree of a task that waits. The task keeps its lease, and `Worktree.open` brings its files back."""

from __future__ import annotations

from pathlib import Path

from mdfleet.git import ignored, pruned, submodules
from mdfleet.git.pool import Pool
from mdfleet.git.snapshot import Snapshot
from mdfleet.git.worktree import Worktree


def evict(pool: Pool, ref: str, even_if_edited: bool) -> bool:
    """Return False if the worktree must stay, because it holds something that could not be brought back.

    Files that differ from the saved work were edited by a user, who may still be at it.
    """
    worktree = pool.find(ref)
    if worktree is None:
        return True
    with worktree.release_lock:  # The task may land meanwhile, which releases its worktree.
        if worktree.slot.lease != ref or not worktree.slot.base:
            return True
        if not worktree.intact or worktree.interrupted_rebase or worktree.is_merging:
            return False
        admin = Path(worktree.slot.admin)
        worktree.shelf.put_back(admin)  # A crash may have cut an earlier eviction short.
        snapshot = worktree.snapshot(None)
        is_saved = _is_saved(worktree, snapshot)
        if not is_saved and even_if_edited:
            _, snapshot = worktree.save(None)
            is_saved = True
        if not is_saved or snapshot.stranded or submodules.have_side_work(worktree.path):
            return False
        worktree.shelf.put(ignored.holding_agents_files(worktree, snapshot), admin)
        worktree.discard()
        return True


def _is_saved(worktree: Worktree, snapshot: Snapshot) -> bool:
    """Whether the task's ref holds this very snapshot, undamaged."""
    repo = worktree.repo
    saved = repo.resolve(worktree.slot.lease)
    if not saved or pruned.is_damaged(repo, saved):
        return False
    saved_head = repo.git("rev-parse", f"{saved}^@").split()[-1]
    return snapshot.head == saved_head and snapshot.tree == repo.resolve(f"{saved}^{{tree}}")
