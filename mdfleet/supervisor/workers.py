"""The supervisor's worker threads. Each does one thing from start to end, such as a run or a merge queue's drain."""

from __future__ import annotations

import logging
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.executors.shell import Stopped
from mdfleet.store.board import Stale
from mdfleet.store.notices import Notices

logger = logging.getLogger(__name__)

RETRY = 3.0  # the seconds before a failed worker may start again


@dataclass(frozen=True)
class _Failures:
    count: int  # in a row
    last: float  # on the monotonic clock

    @property
    def retry_at(self) -> float:
        """The delay grows from the fourth failure on, up to tenfold."""
        return self.last + RETRY * min(max(self.count - 2, 1), 10)


class Workers:
    """There is at most one thread for each name. A worker that fails becomes a notice, and is not restarted at once."""

    def __init__(self, notices: Notices, wake: Callable[[], None]) -> None:
        self._notices = notices
        self._wake = wake
        self._threads: dict[str, threading.Thread] = {}
        self._failures: dict[str, _Failures] = {}
        self.started = 0  # how many threads have ever been started

    def __contains__(self, name: str) -> bool:
        return name in self._threads

    def __bool__(self) -> bool:
        return bool(self._threads)

    def is_backing_off(self, name: str) -> bool:
        failures = self._failures.get(name)
        return failures is not None and time.monotonic() < failures.retry_at

    @property
    def retrying(self) -> bool:
        """Whether a worker has just failed that may well succeed at its next try."""
        now = time.monotonic()
        return any(failures.count < 3 and now < failures.last + 3 * RETRY for failures in list(self._failures.values()))

    def start(self, name: str, work: Callable[[], None], is_cleanup: bool = False) -> bool:
        """Returns whether it started. The success of a cleanup after a failure does not reset the backoff."""
        if name in self or self.is_backing_off(name):
            return False
        self.started += 1
        thread = threading.Thread(target=self._run, args=(name, work, is_cleanup), name=name, daemon=True)
        self._threads[name] = thread
        thread.start()
        return True

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _run(self, name: str, work: Callable[[], None], is_cleanup: bool) -> None:
        logger.debug("started")
        try:
            work()
            if not is_cleanup:
                self._failures.pop(name, None)
            self._notices.clear(name)
            logger.debug("finished")
        except (Stopped, Stale) as reason:
            logger.debug("ended early: %r", reason)
        except Exception as error:
            logger.debug("failed", exc_info=True)
            self._report(name, error)
        finally:
            del self._threads[name]
            self._wake()

    def _report(self, name: str, error: Exception) -> None:
        earlier = self._failures[name].count if name in self._failures else 0
        self._failures[name] = _Failures(earlier + 1, time.monotonic())
        verb = "waits" if isinstance(error, Unavailable) else "failed"
        is_bug = not isinstance(error, MdfleetError | OSError)
        self._notices.set(name, f"{name} {verb}: {error}", traceback.format_exc() if is_bug else "")
