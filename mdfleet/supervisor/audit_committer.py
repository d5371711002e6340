"""The one thread that commits the audit trail, off the path of claims and landings."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection

from mdfleet.errors import MdfleetError
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices

# Each is a multiple of the time that the last commit took, with its limit in seconds in a small and in a huge queue.
_REST = 20, 3, 60  # between commits, so that a busy fleet's moves share them
_DOZE = 300, 10, 600  # until it looks unasked, for an edit that raised no event, as those in notes/ do not
_LEAST_DOZE = 3


class AuditCommitter(threading.Thread):
    def __init__(self, board: Board, notices: Notices) -> None:
        super().__init__(name="audit", daemon=True)
        self._board, self._notices = board, notices
        self._changed = threading.Condition()
        self._unsettled: frozenset[str] = frozenset()
        self._news: object = None
        self._due = self._idle = self._closing = False

    def nudge(self, unsettled: Collection[str], events: int, idle: bool) -> None:
        """`events` counts the changes seen to files. An `idle` fleet has no work that a commit would slow."""
        with self._changed:
            self._unsettled = frozenset(unsettled)
            news = self._unsettled, events, self._board.journal.performed
            self._due |= news != self._news
            self._news, self._idle = news, idle
            self._changed.notify()

    def run(self) -> None:
        took = (
            1.0 if history.is_large(self._board.layout) else 0.0
        )  # a guess, so that the first moves share a commit too
        while self._await_turn(took):
            began = time.monotonic()
            self._commit(self._unsettled, patient=True)
            took = time.monotonic() - began

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self.is_alive():
            self.join()
        self._commit((), patient=False)

    def _await_turn(self, took: float) -> bool:
        """False if it is time to close instead."""
        dear = history.is_large(self._board.layout)
        rest, doze = (min(times * took, huge if dear else small) for times, small, huge in (_REST, _DOZE))
        with self._changed:
            self._changed.wait_for(lambda: self._closing or (self._idle and not dear), rest)
            self._changed.wait_for(lambda: self._closing or self._due, max(doze - rest, _LEAST_DOZE))
            self._due = False
            return not self._closing

    def _commit(self, unsettled: Collection[str], patient: bool) -> None:
        try:
            if self._board.layout.present:
                history.commit(self._board, unsettled, patient)
            self._notices.clear("audit")
        except (MdfleetError, OSError) as error:
            self._notices.set("audit", f"The audit trail is behind, and will catch up: {error}")
