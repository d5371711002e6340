"""Commits changes to the audit trail, without making the user wait for a large queue's commit."""

from __future__ import annotations

import os
import subprocess
import sys

from mdfleet.config.layout import Layout
from mdfleet.store import supervisor_status
from mdfleet.store.audit import repository
from mdfleet.store.board import Board
from mdfleet.system.locks import Lock


def commit_soon(board: Board) -> None:
    """Commit now or, in a large queue, make sure that another process will. The journal keeps the events till then.

    Packing the history is always left to that other process.
    """
    layout = board.layout
    if not repository.is_large(layout):
        from mdfleet.store.audit import history, housekeeping  # A large queue need not wait for these imports.

        history.commit(board)
        if not housekeeping.is_due(layout):
            return
    if supervisor_status.read(layout) is None and not _next_commit_lock(layout).is_held():
        subprocess.Popen(
            [sys.executable, "-P", "-m", "mdfleet", "--queue", str(layout.root), "audit"],
            env={**os.environ, "MDFLEET_HOME": str(layout.home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def commit_unless_pending(board: Board) -> None:
    """Commit and pack, unless another process is already waiting to. This is the work of `mdfleet audit`."""
    from mdfleet.store.audit import history, housekeeping

    next_commit = _next_commit_lock(board.layout)
    if next_commit.try_acquire(timeout=0.1):  # `commit_soon` holds the lock for an instant when it tests it.
        with repository.audit_lock(board.layout):
            next_commit.release()
        history.commit(board)
        housekeeping.run_if_due(board.layout)


def _next_commit_lock(layout: Layout) -> Lock:
    """A process holds this lock while it waits to commit. Its commit will include everything in the journal."""
    return Lock(layout.private / "audit-next.lock")
