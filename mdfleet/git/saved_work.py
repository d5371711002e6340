"""A task's work on its ref: saving it there, and finding commits that have yet to be saved."""

from __future__ import annotations

from mdfleet.git import pruned
from mdfleet.git.snapshot import Snapshot
from mdfleet.git.worktree_folder import WorktreeFolder


def save_snapshot(folder: WorktreeFolder, snapshot: Snapshot) -> str:
    """Commit a snapshot to the task's ref. The first parent is the base, and the last parent is HEAD."""
    parents = [snapshot.base, snapshot.head]
    rebase_start = folder.interrupted_rebase
    if rebase_start:
        parents.insert(1, rebase_start)
    work = folder.repo.scratch_commit(snapshot.tree, parents, "Work saved by mdfleet")
    folder.repo.set_ref(folder.slot.lease, work)
    pruned.secure(folder.repo, snapshot.base, work)
    return work


def save_last_commit(folder: WorktreeFolder) -> None:
    """Save the last commit made in a folder that has vanished. Work that was saved before gets a ref of its own."""
    if not folder.slot.base or not folder.is_registered:
        return
    head = unsaved_commit(folder)
    if not head:
        return
    saved = folder.repo.resolve(folder.slot.lease)
    if saved:
        folder.repo.set_ref(f"{folder.slot.lease}-{saved[:8]}", saved)
    save_snapshot(folder, Snapshot(f"{head}^{{tree}}", head, folder.slot.base, paths=[], stranded=[]))


def last_saved_commit(folder: WorktreeFolder) -> str:
    return folder.repo.resolve(folder.slot.lease) or folder.slot.base


def unsaved_commit(folder: WorktreeFolder) -> str | None:
    head = folder.head
    if head and not folder.repo.is_ancestor(head, last_saved_commit(folder)):
        return head
    return None
