"""Taking back the worktrees and run folders of tasks that are over, and keeping the disk from filling."""

from __future__ import annotations

import logging
from collections.abc import Collection
from functools import partial

from mdfleet.budgets.disk import free_bytes
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import ownership
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder, RunInfo
from mdfleet.supervisor.workers import Workers
from mdfleet.system import files

logger = logging.getLogger(__name__)

_WORKER = "cleaning up"
_EVENTS_BETWEEN_CACHE_CLEARS = 300  # about a hundred tasks


class Cleaner:
    """Starts the cleanup that is due, in a worker thread."""

    def __init__(self, board: Board, workers: Workers) -> None:
        self._board = board
        self._workers = workers
        self._trimmed_at = 0  # these two count the journal's events
        self._caches_cleared_at = 0

    def start_if_due(self, busy: Collection[str], repos: Collection[str], slots: int) -> None:
        events = self._board.journal.performed
        if events >= self._caches_cleared_at + _EVENTS_BETWEEN_CACHE_CLEARS:
            self._caches_cleared_at = events
            ownership.clear_caches()
        if _WORKER in self._workers:
            return
        folders = leftovers(self._board, busy)
        if folders:
            self._workers.start(_WORKER, partial(clear, self._board, folders))
        elif not self._workers and self._trimmed_at != events:  # the fleet has just become idle
            self._trimmed_at = events
            self._workers.start(_WORKER, partial(trim, self._board.layout, set(repos), keep=max(slots, 1)))

    def start_making_room(self, repos: Collection[str], wanted: int) -> None:
        self._workers.start("making room", partial(make_room, self._board, set(repos), wanted))


def leftovers(board: Board, busy: Collection[str]) -> list[RunFolder]:
    """The run folders that no task needs any more, and that no attached person is using."""
    with board.locked():
        unneeded = [folder for folder in RunFolder.all(board.layout) if _is_unneeded(board, folder)]
        return [folder for folder in unneeded if folder.task_id not in busy and not folder.worktree_lock().is_held()]


def clear(board: Board, folders: Collection[RunFolder]) -> None:
    for folder in folders:
        try:
            info = folder.info()
        except MdfleetError:
            logger.debug("%s is from a claim that was never completed", folder.path)
        else:
            _release_worktree(board, info)
        files.remove(folder.path)


def trim(layout: Layout, repos: Collection[str], keep: int) -> None:
    """Delete each repository's idle worktrees beyond `keep`."""
    for repo in repos:
        pool_of(layout, repo).trim(keep)


def make_room(board: Board, repos: Collection[str], wanted: int) -> None:
    """Delete idle worktrees. If that frees too little, save and delete those of blocked and parked tasks too."""
    layout = board.layout
    folders = RunFolder.all(layout)
    # A central queue may have repositories that this supervisor has not used yet.
    config = load_config(layout)
    known = {*repos, *config.settings.repos, config.project or ""}
    known |= {board.record(folder.task_id).claim.repo for folder in folders}
    trim(layout, known - {""}, keep=0)
    for folder in folders:
        if free_bytes(layout) >= wanted:
            return
        try:
            _evict(board, folder)
        except (MdfleetError, OSError):
            logger.debug("the worktree of %s could not be saved, so it stays", folder.task_id, exc_info=True)


def _is_unneeded(board: Board, folder: RunFolder) -> bool:
    record = board.record(folder.task_id)
    if not _is_current(board, folder):
        return True
    return record.state is State.DONE and record.landing.after_land_due is None and not record.workflow.steps


def _is_current(board: Board, folder: RunFolder) -> bool:
    """False if the task has been cancelled, or started anew with another folder."""
    ref = board.record(folder.task_id).claim.ref
    return RunFolder.of(board.layout, folder.task_id, ref).path == folder.path


def _release_worktree(board: Board, info: RunInfo) -> None:
    pool = pool_of(board.layout, info.repo)
    record = board.record(info.task)
    handed_in = record.work.commit if record.claim.ref == info.ref else ""
    rescued = pool.release(info.ref, handed_in)
    if rescued:
        board.note(info.task, Verb.RESCUED, SUPERVISOR, f"git could not save all of its worktree; see {rescued}")
    elif handed_in and pool.repo.resolve(info.ref):
        board.note(info.task, Verb.SAVED, SUPERVISOR, f"its worktree changed after the hand-in; see {info.ref}")


def _evict(board: Board, folder: RunFolder) -> None:
    """Whoever claims the task meanwhile waits for the run folder's lock before touching the worktree."""
    lock = folder.worktree_lock()
    if not lock.try_acquire():
        return
    try:
        record = board.record(folder.task_id)
        if _is_current(board, folder) and record.state in (State.BLOCKED, State.TODO):
            pool_of(board.layout, record.claim.repo).evict(record.claim.ref)
    finally:
        lock.release()
