"""Taking back the worktrees and run folders of tasks that are over, and keeping the disk from filling."""

from __future__ import annotations

import logging
import os
import shlex
from collections.abc import Collection
from functools import partial

from mdfleet.budgets.disk import free_bytes
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.pools import pool_of
from mdfleet.isolation import bytecode
from mdfleet.model import ownership
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.runs import kept_conversations
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.run_folder import RunFolder, RunInfo
from mdfleet.supervisor import evictor
from mdfleet.supervisor.workers import Workers
from mdfleet.system import files, folders

logger = logging.getLogger(__name__)

_WORKER = "cleaning up"
_EVENTS_BETWEEN_TRIMS = 300  # about a hundred tasks


class Cleaner:
    """Starts the cleanup that is due, in a worker thread."""

    def __init__(self, board: Board, workers: Workers, notices: Notices) -> None:
        self._board = board
        self._workers = workers
        self._notices = notices
        self._trimmed_at = 0  # these two count the journal's events
        self._caches_cleared_at = 0

    def start_if_due(self, busy: Collection[str], repos: Collection[str], slots: int) -> None:
        events = self._board.journal.performed
        if events >= self._caches_cleared_at + _EVENTS_BETWEEN_TRIMS:
            self._caches_cleared_at = events
            ownership.clear_caches()
        self._report_undeletable()
        if _WORKER not in self._workers:
            self._start_clearing(leftovers(self._board, busy))

        has_become_idle = not self._workers and self._trimmed_at != events
        is_due = has_become_idle or events >= self._trimmed_at + _EVENTS_BETWEEN_TRIMS
        if is_due:
            self._trimmed_at = events
        for repo in repos:
            name = f"deleting the idle worktrees of {repo}"
            if is_due or name in self._workers.failures:
                self._workers.start(name, partial(_trim, self._board.layout, repo, keep=max(slots, 1)))

    def start_making_room(self, repos: Collection[str], wanted: int) -> None:
        self._workers.start("making room", partial(self._make_room, set(repos), wanted))

    def _start_clearing(self, run_folders: Collection[RunFolder]) -> None:
        """One worker clears the folders in turn. A folder that has failed gets a worker of its own."""
        untried = []
        for folder in run_folders:
            if _step_name(folder) in self._workers.failures:
                self._workers.start(_step_name(folder), partial(clear, self._board, folder))
            else:
                untried.append(folder)
        if untried:
            self._workers.start(_WORKER, partial(self._clear_each, untried))

    def _clear_each(self, run_folders: Collection[RunFolder]) -> None:
        for folder in run_folders:
            self._workers.failures.attempt(_step_name(folder), partial(clear, self._board, folder))

    def _make_room(self, repos: Collection[str], wanted: int) -> None:
        """Delete idle worktrees. If that frees too little, delete those of the tasks that wait too."""
        board = self._board
        # A central queue may have repositories that this supervisor has not used yet.
        config = load_config(board.layout)
        known = {*repos, *config.settings.repos, config.project or ""}
        known |= {board.record(folder.task_id).claim.repo for folder in RunFolder.all(board.layout)}
        for repo in known - {""}:
            _trim(board.layout, repo, keep=0)
        for folder, _ in evictor.waiting_with_worktree(board):
            if free_bytes(board.layout) >= wanted:
                return
            evictor.evict(board, folder, even_if_edited=True)

    def _report_undeletable(self) -> None:
        layout = self._board.layout
        pools = layout.home / "worktrees"
        texts = {}
        for parent in [layout.state_dir, *(pools / name for name in files.list_folder(pools))]:
            path = str(parent / folders.UNDELETABLE)
            if os.path.isdir(path):
                cause = "A command left files that you may not delete, as containers do. They are set aside"
                texts[path] = f"{cause}, and use disk space until you run: sudo rm -rf {shlex.quote(path)}"
        self._notices.replace("undeletable", texts)


def leftovers(board: Board, busy: Collection[str]) -> list[RunFolder]:
    """The run folders that no task needs any more, and that no attached person is using."""
    with board.locked():
        unneeded = [folder for folder in RunFolder.all(board.layout) if _is_unneeded(board, folder)]
        return [folder for folder in unneeded if folder.task_id not in busy and not _is_in_use(folder)]


def clear(board: Board, folder: RunFolder) -> None:
    folders.tidy(folder.path)
    try:
        info = folder.info()
    except MdfleetError:
        logger.debug("%s is from a claim that was never completed", folder.path)
    else:
        _release_worktree(board, info)
        kept_conversations.keep(board.layout, folder, board.record(info.task).conversation)
    folders.delete(folder.path, board.layout.state_dir)


def _step_name(folder: RunFolder) -> str:
    return f"cleaning up after {folder.task_id}"


def _trim(layout: Layout, repo: str, keep: int) -> None:
    pool = pool_of(layout, repo)
    pool.trim(keep)
    bytecode.prune(pool.folder)
    kept_conversations.prune(layout)


def _is_in_use(folder: RunFolder) -> bool:
    try:
        return folder.worktree_lock().is_held()
    except OSError:  # An agent has damaged the folder, which is no reason to keep it.
        return False


def _is_unneeded(board: Board, folder: RunFolder) -> bool:
    record = board.record(folder.task_id)
    if not _is_current(board, folder):
        # An `after_land` that is still due is found by its task's run folders, so one that holds no work stays.
        return record.landing.after_land_due is None or _has_worktree(board, folder)
    return record.state is State.DONE and record.landing.after_land_due is None and not record.workflow.steps


def _has_worktree(board: Board, folder: RunFolder) -> bool:
    try:
        info = folder.info()
    except MdfleetError:
        return False
    return pool_of(board.layout, info.repo).find(info.ref) is not None


def _is_current(board: Board, folder: RunFolder) -> bool:
    """False if the task has been cancelled, or started anew with another folder."""
    ref = board.record(folder.task_id).claim.ref
    return RunFolder.of(board.layout, folder.task_id, ref).path == folder.path


def _release_worktree(board: Board, info: RunInfo) -> None:
    pool = pool_of(board.layout, info.repo)
    record = board.record(info.task)
    handed_in = record.work.commit if record.claim.ref == info.ref else ""
    if record.pull_request.number:  # It may have been merged without the work of the last round.
        handed_in = ""
    cause = ""
    try:
        rescued = pool.release(info.ref, handed_in)
    except Exception as error:
        if is_transient(error):
            raise
        logger.debug("%s could not be released", info.ref, exc_info=True)
        cause = f" ({error})"
        rescued = pool.abandon(info.ref)
    if rescued:
        board.note(info.task, Verb.RESCUED, SUPERVISOR, f"git could not save all of its worktree; see {rescued}{cause}")
    elif info.reviewing:  # A reviewer's edits are not work, and are not kept.
        pool.repo.delete_ref(info.ref)
    elif handed_in and pool.repo.resolve(info.ref):
        board.note(info.task, Verb.SAVED, SUPERVISOR, f"its worktree changed after the hand-in; see {info.ref}")
