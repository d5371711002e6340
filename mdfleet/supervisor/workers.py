"""The supervisor's worker threads. Each does one thing from start to end, such as a run or a merge queue's drain."""

from __future__ import annotations

import errno
import logging
import os
import threading
from collections.abc import Callable

from mdfleet.supervisor.failures import Failures

logger = logging.getLogger(__name__)


class Workers:
    """There is at most one thread for each name. `Failures` says what becomes of a worker that fails."""

    def __init__(self, failures: Failures, wake: Callable[[], None]) -> None:
        self.failures = failures
        self._wake = wake
        self._threads: dict[str, threading.Thread] = {}
        self.started = 0  # how many threads have ever been started

    def __contains__(self, name: str) -> bool:
        return name in self._threads

    def __bool__(self) -> bool:
        return bool(self._threads)

    def start(self, name: str, work: Callable[[], None], task_id: str = "", is_cleanup: bool = False) -> bool:
        """Returns whether it started. `task_id` is the task to block if the work keeps failing."""
        if name in self or self.failures.is_backing_off(name):
            return False
        self.started += 1
        thread = threading.Thread(target=self._run, args=(name, work, task_id, is_cleanup), name=name, daemon=True)
        self._threads[name] = thread
        try:
            thread.start()
        except RuntimeError as error:  # The system's limit on processes covers threads too.
            del self._threads[name]
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from error
        return True

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _run(self, name: str, work: Callable[[], None], task_id: str, is_cleanup: bool) -> None:
        logger.debug("started")
        try:
            self.failures.attempt(name, work, task_id, is_cleanup)
        finally:
            logger.debug("ended")
            del self._threads[name]
            self._wake()
