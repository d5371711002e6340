"""The supervisor's threads. Each is straight-line code for one thing: a run, a merge queue, the audit commit."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable

from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.executors.shell import Stopped
from mdfleet.store.board import Stale
from mdfleet.store.notices import Notices

RETRY = 3.0


class Workers:
    """At most one thread for each name. One that fails is reported, and rests: for longer if it keeps failing."""

    def __init__(self, notices: Notices, wake: Callable[[], None]) -> None:
        self._notices, self._wake = notices, wake
        self._threads: dict[str, threading.Thread] = {}
        self._failed: dict[str, tuple[float, int]] = {}  # when, and how often in a row
        self.started = 0  # how many threads, ever

    def __contains__(self, name: str) -> bool:
        return name in self._threads

    def __bool__(self) -> bool:
        return bool(self._threads)

    def resting(self, name: str) -> bool:
        when, times = self._failed.get(name, (0.0, 0))
        return times > 0 and time.monotonic() < when + RETRY * min(max(times - 2, 1), 10)

    @property
    def retrying(self) -> bool:
        """Whether something has just failed that may well work at its next try."""
        return any(times < 3 and time.monotonic() < when + 3 * RETRY for when, times in self._failed.copy().values())

    def start(self, name: str, work: Callable[[], None], tidies: bool = False) -> bool:
        """Work that only `tidies` up after a failure does not end a row of them."""
        if name in self or self.resting(name):
            return False
        self.started += 1
        self._threads[name] = threading.Thread(target=self._guarded, args=(name, work, tidies), name=name, daemon=True)
        self._threads[name].start()
        return True

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _guarded(self, name: str, work: Callable[[], None], tidies: bool) -> None:
        try:
            work()
            if not tidies:
                self._failed.pop(name, None)
            self._notices.clear(name)
        except (Stopped, Stale):
            pass
        except Exception as error:
            self._failed[name] = time.monotonic(), self._failed.get(name, (0, 0))[1] + 1
            expected = isinstance(error, MdfleetError | OSError)
            verb = "waits" if isinstance(error, Unavailable) else "failed"
            self._notices.set(name, f"{name} {verb}: {error}", "" if expected else traceback.format_exc())
        finally:
            del self._threads[name]
            self._wake()
