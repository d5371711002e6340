"""What becomes of a step of the supervisor that fails. One task's step blocks that task, and the others go on."""

from __future__ import annotations

import logging
import time
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from mdfleet.errors import MdfleetError, ProcessKilled, Unavailable, is_shortage, is_transient
from mdfleet.executors.shell import Stopped
from mdfleet.runs.finalize import block_after_error
from mdfleet.store.board import Board, Stale
from mdfleet.store.notices import Notices

T = TypeVar("T")

logger = logging.getLogger(__name__)

RETRY = 3.0  # the seconds before a failed step may be tried again
_OVERDUE = 6.0  # a step that has not been tried again after this many more seconds is no longer needed
# A task is blocked once a step of its own has failed this often in a row. Failures of the machine do not count.
_TRIES = 2
_TRIES_IF_KILLED = 5


@dataclass
class _Streak:
    """The failures of one step in a row."""

    task_id: str  # empty if the step is no single task's
    count: int = 0
    counted: int = 0  # how many of them count against the task
    last: float = 0.0  # on the monotonic clock
    is_hopeful: bool = True  # whether the next try is worth waiting for

    @property
    def retry_at(self) -> float:
        """The delay grows from the fourth failure on, up to tenfold."""
        return self.last + RETRY * min(max(self.count - 2, 1), 10)


class Failures:
    """Each step has a name. While a step is failing, it has a notice, and is tried again only after a delay."""

    def __init__(self, board: Board, notices: Notices) -> None:
        self._board = board
        self._notices = notices
        self._streaks: dict[str, _Streak] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._streaks

    def is_backing_off(self, name: str) -> bool:
        streak = self._streaks.get(name)
        return streak is not None and time.monotonic() < streak.retry_at

    @property
    def retrying(self) -> bool:
        """Whether a step has just failed whose next try may well succeed, or else will block its task."""
        now = time.monotonic()
        return any(streak.is_hopeful and now < streak.retry_at + _OVERDUE for streak in list(self._streaks.values()))

    def attempt(self, name: str, step: Callable[[], None], task_id: str = "", is_cleanup: bool = False) -> None:
        """Run a step in a worker thread. The success of a cleanup after a failure does not end the streak."""
        try:
            step()
        except (Stopped, Stale) as reason:
            logger.debug("%s ended early: %r", name, reason)
        except Exception as error:
            self._handle(name, task_id, error, _TRIES)
        else:
            if not is_cleanup:
                self._streaks.pop(name, None)
            self._notices.clear(name)

    def attempt_in_loop(self, name: str, step: Callable[[], T], task_id: str) -> T | None:
        """Run one task's part of a pass, and return its result. Only trouble that every task would meet is raised."""
        if self.is_backing_off(name):
            return None
        try:
            result = step()
        except Stale:
            logger.debug("%s ended early, because its task has changed", name)
            return None
        except Exception as error:
            if is_shortage(error) or not self._board.layout.present:
                raise
            with self._board.locked():
                self._board.journal.recover()  # The step may have left a move half made.
                self._handle(name, task_id, error, tries=1)
                self._board.journal.recover()  # So may blocking the task, and the next move would overwrite that one.
            return None
        self.forget(name)
        return result

    def forget(self, name: str) -> None:
        if self._streaks.pop(name, None):
            self._notices.clear(name)

    def keep_only(self, task_ids: Collection[str]) -> None:
        """Forget the failures of other tasks, whose steps will not be tried again."""
        for name, streak in list(self._streaks.items()):
            if streak.task_id and streak.task_id not in task_ids:
                self.forget(name)

    def _handle(self, name: str, task_id: str, error: Exception, tries: int) -> None:
        logger.debug("%s failed", name, exc_info=True)
        streak = self._streaks.setdefault(name, _Streak(task_id))
        streak.count += 1
        streak.last = time.monotonic()
        streak.is_hopeful = streak.count < 3

        # A process that is killed every time, as when one huge file exhausts the memory, is its task's trouble too.
        was_killed = isinstance(error, ProcessKilled)
        if task_id and (was_killed or not is_transient(error)) and self._board.layout.present:
            streak.counted += 1
            if was_killed:
                tries = _TRIES_IF_KILLED
            streak.is_hopeful = streak.counted < tries
            if not streak.is_hopeful and self._block(task_id, error):
                self.forget(name)
                return

        verb = "waits" if isinstance(error, Unavailable) else "failed"
        is_bug = not isinstance(error, MdfleetError | OSError)
        self._notices.set(name, f"{name} {verb}: {error}", traceback.format_exc() if is_bug else "")

    def _block(self, task_id: str, error: Exception) -> bool:
        try:
            return block_after_error(self._board, task_id, error)
        except Exception:
            logger.debug("%s could not be blocked", task_id, exc_info=True)
            return False
