"""Keeping the number of worktrees bounded, however many tasks wait to land, are blocked or are parked."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Iterator

from mdfleet.git import eviction
from mdfleet.git.pools import pool_of
from mdfleet.model.events import Event
from mdfleet.model.record import Record
from mdfleet.model.states import Phase, State
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files

logger = logging.getLogger(__name__)

# The tasks that ran last keep their worktrees while they wait: this many for each slot, and at least the minimum.
_KEPT_PER_SLOT = 2
_KEPT_AT_LEAST = 4
_QUICK_SECONDS = 2.0


class Evictor:
    """Each run's thread calls `make_way` first. So runs cannot make worktrees faster than they are deleted."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._staying: set[tuple[str, float]] = set()  # the ref and time of each claim whose worktree had to stay
        self._landed = threading.Condition()
        self._last_landing = -math.inf
        board.listeners.append(self._on_event)

    def make_way(self, slots: int, running: int) -> None:
        kept = max(_KEPT_PER_SLOT * slots, _KEPT_AT_LEAST)
        if len(files.list_folder(self._board.layout.runs)) - running <= kept:
            return
        surplus = self._find_surplus(kept)
        if surplus and self._wait_for_landing():
            surplus = self._find_surplus(kept)
        for folder, record in surplus.items():
            if not evict(self._board, folder, even_if_edited=False):
                self._staying.add(_claim_key(record))

    def _find_surplus(self, kept: int) -> dict[RunFolder, Record]:
        waiting = dict(waiting_with_worktree(self._board))
        self._staying &= {_claim_key(record) for record in waiting.values()}
        newest_first = sorted(waiting.items(), key=lambda item: item[1].claim.time, reverse=True)
        return {folder: record for folder, record in newest_first[kept:] if _claim_key(record) not in self._staying}

    def _wait_for_landing(self) -> bool:
        """While work lands quickly, the next batch frees worktrees for less than deleting and remaking them costs."""
        with self._landed:
            if time.monotonic() - self._last_landing > _QUICK_SECONDS:
                return False
            return self._landed.wait(_QUICK_SECONDS)

    def _on_event(self, event: Event) -> None:
        if event.verb == Verb.FINISHED:
            with self._landed:
                self._last_landing = time.monotonic()
                self._landed.notify_all()


def waiting_with_worktree(board: Board) -> Iterator[tuple[RunFolder, Record]]:
    for folder in RunFolder.all(board.layout):
        try:
            record = board.record(folder.task_id)
            if not record.claim.worktree or not _is_waiting(board, folder, record):
                continue
            worktree = pool_of(board.layout, record.claim.repo).find_at(record.claim.worktree, record.claim.ref)
            if worktree and worktree.slot.base:
                yield folder, record
        except Exception:  # The caller is another task's run.
            logger.debug("the worktree of %s could not be looked up", folder.task_id, exc_info=True)


def evict(board: Board, folder: RunFolder, even_if_edited: bool) -> bool:
    """Return False if the worktree must stay. Whoever claims the task meanwhile waits for the run folder's lock."""
    lock = folder.worktree_lock()
    try:
        if not lock.try_acquire():
            return True
        record = board.record(folder.task_id)
        if not _is_waiting(board, folder, record):
            return True
        if record.phase in (Phase.LANDING, Phase.REVIEW, Phase.PULL_REQUEST, Phase.SUBMITTED):
            even_if_edited = False  # Saving again would take the ref off the work that was handed in.
        return eviction.evict(pool_of(board.layout, record.claim.repo), record.claim.ref, even_if_edited)
    except Exception:
        logger.debug("the worktree of %s could not be evicted, so it stays", folder.task_id, exc_info=True)
        return False
    finally:
        lock.release()


def _is_waiting(board: Board, folder: RunFolder, record: Record) -> bool:
    """Whether this is the run folder of an unfinished task that has had a worktree, and at which nobody is working."""
    is_in_use = record.phase is Phase.RUNNING or record.claim.person
    if is_in_use or record.state is State.DONE or not record.claim.worktree:
        return False
    return RunFolder.of(board.layout, folder.task_id, record.claim.ref).path == folder.path


def _claim_key(record: Record) -> tuple[str, float]:
    return record.claim.ref, record.claim.time
