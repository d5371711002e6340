"""Whether a claim was made by this queue, or came with a copy of another queue that may still be working on it.

Paths and host names cannot tell, because a user may change both. A claim is this queue's if any of these holds:

    The queue has the claim's run folder.               This is the usual case.
    The run folder is that of a queue which is gone.    The queue has been moved, perhaps to another disk.
    The claim names this queue's identity.              `$MDFLEET_HOME` has been deleted or changed.
    The claim names no identity.                        An earlier release made it.

Only the first of them counts while another queue on this machine has the run folder.
"""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.model import names
from mdfleet.model.record import Claim
from mdfleet.model.states import State
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files


def identity(layout: Layout) -> str:
    """A name that the queue keeps when it is renamed. A clone lacks the file, and a copy of it has another inode."""
    path = layout.private / "identity"
    if not path.exists():
        files.atomic_write(path, os.urandom(8).hex())
    return files.digest(f"{files.read_text(path)} {path.stat().st_ino}".encode())[:16]


def is_foreign(board: Board, task_id: str, claim: Claim) -> bool:
    """Call this with the board's lock held."""
    if not claim.ref or RunFolder.of(board.layout, task_id, claim.ref).path.exists():
        return False
    if working_queue(board, task_id, claim):
        return True
    if former_run_folder(board, task_id, claim):
        return False
    return claim.origin not in ("", identity(board.layout))


def working_queue(board: Board, task_id: str, claim: Claim) -> Layout | None:
    """The other queue on this machine that has the same claim, if there is one."""
    for _, queue in _run_folders_elsewhere(board, task_id, claim):
        if _is_another_queue(board.layout, queue):
            return queue
    return None


def former_run_folder(board: Board, task_id: str, claim: Claim) -> RunFolder | None:
    """The run folder that the claim had before the queue was moved."""
    for folder, queue in _run_folders_elsewhere(board, task_id, claim):
        if not _is_another_queue(board.layout, queue):
            return folder
    return None


def former_registries(board: Board) -> set[Path]:
    """The folders that list the processes which were started for the tasks in `doing/` before the queue was moved."""
    registries = set()
    for name in files.list_folder(board.layout.folders[State.DOING]):
        task_id = names.task_id(name)
        folder = task_id and former_run_folder(board, task_id, board.record(task_id).claim)
        if folder:
            registries.add(folder.path.parents[1] / board.layout.processes.name)
    return registries


def _run_folders_elsewhere(board: Board, task_id: str, claim: Claim) -> list[tuple[RunFolder, Layout]]:
    name = RunFolder.of(board.layout, task_id, claim.ref).path.name
    return list(board.other_queues.run_folders_named(name))


def _is_another_queue(layout: Layout, other: Layout) -> bool:
    """The old path may lead to this same queue, through a link or because only its case has changed."""
    return other.present and not other.root.samefile(layout.root)
