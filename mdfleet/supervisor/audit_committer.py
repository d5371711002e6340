"""The thread that commits the audit trail, so that claims and landings never wait for that commit."""

from __future__ import annotations

import logging
import threading
import time
import traceback
from collections.abc import Collection

from mdfleet.errors import MdfleetError
from mdfleet.store.audit import history, housekeeping, repository
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices

logger = logging.getLogger(__name__)

_SHORTEST_POLL = 3.0


class AuditCommitter(threading.Thread):
    def __init__(self, board: Board, notices: Notices) -> None:
        super().__init__(name="audit", daemon=True)
        self._board = board
        self._notices = notices
        self._condition = threading.Condition()
        self._being_edited: frozenset[str] = frozenset()
        self._last_seen: object = None
        self._due = False
        self._idle = False
        self._closing = False

    def update(self, being_edited: Collection[str], file_events: int, idle: bool) -> None:
        """Called after each pass of the loop. An `idle` fleet has no work that a commit would slow down."""
        with self._condition:
            self._being_edited = frozenset(being_edited)
            seen = (self._being_edited, file_events, self._board.journal.performed)
            if seen != self._last_seen:
                self._due = True
            self._last_seen = seen
            self._idle = idle
            self._condition.notify()

    def run(self) -> None:
        # In a large queue the first commit is assumed to be slow, so that the first moves are written together too.
        took = 1.0 if repository.is_large(self._board.layout) else 0.0
        while self._wait_for_turn(took):
            began = time.monotonic()
            self._commit(self._being_edited, patient=True)
            took = time.monotonic() - began
            self._keep_house()

    def close(self) -> None:
        """Stop the thread, and commit whatever is left."""
        with self._condition:
            self._closing = True
            self._condition.notify()
        if self.is_alive():
            self.join()
        self._commit((), patient=False)
        self._keep_house()

    def _wait_for_turn(self, took: float) -> bool:
        """Wait in proportion to the time that the last commit `took`. Returns False if it is time to close."""
        large = repository.is_large(self._board.layout)
        # After this pause, the moves that a busy fleet has made meanwhile are written together.
        pause = min(20 * took, 60 if large else 3)
        # After this long it commits unasked, since an edit in notes/ raises no event.
        poll = min(300 * took, 600 if large else 10)
        with self._condition:
            self._condition.wait_for(lambda: self._closing or (self._idle and not large), pause)
            self._condition.wait_for(lambda: self._closing or self._due, max(poll - pause, _SHORTEST_POLL))
            self._due = False
            return not self._closing

    def _commit(self, being_edited: Collection[str], patient: bool) -> None:
        try:
            if self._board.layout.present:
                history.commit(self._board, being_edited, patient)
            self._notices.clear("audit")
        except Exception as error:  # this thread must outlive any failure, or the trail would end unnoticed
            logger.debug("the audit commit failed", exc_info=True)
            is_bug = not isinstance(error, MdfleetError | OSError)
            text = f"The audit trail is behind, and will catch up: {error}"
            self._notices.set("audit", text, traceback.format_exc() if is_bug else "")

    def _keep_house(self) -> None:
        try:
            if self._board.layout.present:
                housekeeping.run_if_due(self._board.layout)
        except (MdfleetError, OSError) as error:
            self._notices.warn(f"the queue's history could not be packed, which will be tried again: {error}")
