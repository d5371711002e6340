"""Deleting the worktree of a task that waits. The task keeps its lease, and `Worktree.open` brings its files back."""

from __future__ import annotations

from pathlib import Path

from mdfleet.git import ignored
from mdfleet.git.pool import Pool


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
        is_saved = worktree.has_saved(snapshot)
        if not is_saved and even_if_edited:
            _, snapshot = worktree.save(None)
            is_saved = True
        if not is_saved or snapshot.stranded:
            return False
        worktree.shelf.put(ignored.holding_agents_files(worktree, snapshot), admin)
        worktree.discard()
        return True
