"""What a supervisor does first, in case the last one was killed. Its tasks are then taken up like any others."""

from __future__ import annotations

import contextlib
import os

from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.executors.environment import SUPERVISOR_MARK
from mdfleet.git.pools import pool_of
from mdfleet.git.target import Target
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Block
from mdfleet.runs.classify import cannot_run
from mdfleet.runs.finalize import book_lost_run, finalize_run
from mdfleet.runs.result import RunResult
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.supervisor_status import InstanceLock
from mdfleet.system import files, process_tree

_GIT_SECONDS = 60.0


def recover(board: Board) -> None:
    layout = board.layout
    layout.state_dir.mkdir(parents=True, exist_ok=True)
    process_tree.end_orphans(layout.processes)
    # Its git commands are left to finish: killing one is what leaves locks and half-written checkouts.
    process_tree.outwait(SUPERVISOR_MARK, layout.key, _GIT_SECONDS)
    os.environ[SUPERVISOR_MARK] = layout.key
    for name in files.names_in(layout.live):
        if name.endswith(".json"):
            book_lost_run(board, name.removesuffix(".json"))
    # Here too, since the tasks that were landing may have been paused or cancelled meanwhile.
    records = [board.record(folder.task_id) for folder in RunFolder.all(layout)]
    for repo, branch in {(record.claim.repo, record.claim.target) for record in records if record.work.commit}:
        with contextlib.suppress(MdfleetError, OSError):  # its merge queue tries again, and says why
            Target(pool_of(board.layout, repo), branch).recover()


def end_orphans(layout: Layout) -> int:
    """For a command that finds no supervisor. It takes the seat meanwhile, so as not to end a new one's runs."""
    if not (left := files.names_in(layout.processes)):
        return 0
    seat = InstanceLock(layout)
    seat.keep()
    try:
        process_tree.end_orphans(layout.processes)
    finally:
        seat.leave()
    return len(left)


def take_up(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> None:
    """Conclude a run that nobody is tending. One that cannot be concluded is blocked, so that it frees its paths."""
    try:
        finalize_run(board, task_file, resolved, RunResult(interrupted=True), f"agent {resolved.agent.name}")
    except Exception as error:
        if isinstance(error, Stale) or is_transient(error) or not board.layout.present:
            raise
        with board.locked():
            actions.block(board, board.require(task_file.id), Block.FAILED, SUPERVISOR, cannot_run(error).failure)
