"""A target on a remote, such as `origin/main`: fetching it no more often than need be, also while it is unreachable."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator

from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git.remote import RemoteBranch, RemoteUnavailable

_FIRST_DELAY = 2.0  # After a failure, the remote is left alone for this many seconds, and then for twice as many.
_LONGEST_DELAY = 60.0


class RemoteTarget:
    """All threads share one instance for each target, so that those which ask at the same time share one fetch."""

    def __init__(self, branch: RemoteBranch) -> None:
        self.branch = branch
        self._lock = threading.RLock()
        self._fetched_at = -math.inf  # when the last successful fetch began, on the monotonic clock
        self._error: MdfleetError | None = None
        self._failed_at = -math.inf
        self._delay = 0.0

    def tip(self) -> str:
        """Return the last known tip, without using the network."""
        tip = self.branch.last_known()
        if tip:
            return tip
        self._raise_last_error()
        raise MdfleetError(f"{self.branch.name} has not been fetched yet", "`mdfleet doctor` fetches it.")

    def refresh(self, max_age: float = 0.0) -> None:
        """Make `tip` at most `max_age` seconds old. Raise if the remote is unreachable, or has no such branch."""
        oldest = time.monotonic() - max_age
        with self._lock:
            if time.monotonic() < self._failed_at + self._delay:
                self._raise_last_error()
            if self._error or self._fetched_at < oldest:
                self._fetch()

    def try_refresh(self) -> None:
        """Like `refresh`, for a caller that can do with the last known tip."""
        # While the remote is failing, another thread's try may hang for a minute, and is not waited for.
        if self._error:
            if not self._lock.acquire(blocking=False):
                return
            self._lock.release()
        with contextlib.suppress(MdfleetError):
            self.refresh()

    def advance(self, old: str, new: str) -> bool:
        """Push `new`, which descends from `old`. Return False if the branch is no longer at `old`."""
        with self._lock:
            # Git would also accept a push that brings back a deleted branch, or commits that were forced off it.
            self.refresh()
            if self.tip() != old:
                return self.branch.repo.is_ancestor(new, self.tip())
            with self._backing_off_after(RemoteUnavailable):
                return self.branch.push(new)

    def _fetch(self) -> None:
        began = time.monotonic()
        branch = self.branch
        with self._backing_off_after(MdfleetError):
            try:
                tip = branch.fetch()
            except RemoteUnavailable:
                branch.adopt_users_fetch()
                raise
            if tip is None:
                raise MdfleetError(f"{branch.remote} has no branch {branch.branch}", "Push it, or correct `target`.")
        self._fetched_at = began
        self._error = None

    @contextlib.contextmanager
    def _backing_off_after(self, kind: type[MdfleetError]) -> Iterator[None]:
        try:
            yield
        except ProcessKilled:
            raise
        except kind as error:
            now = time.monotonic()
            # A fetch that succeeds does not end the run of failures, because it may be only the push that fails.
            if not self._error and now - self._failed_at > 2 * _LONGEST_DELAY:
                self._delay = 0.0
            self._delay = min(max(2 * self._delay, _FIRST_DELAY), _LONGEST_DELAY)
            self._failed_at = now
            # Git's words vary from one try to the next. The first are kept, so that the user is told once.
            if type(error) is not type(self._error):
                self._error = error
            self._raise_last_error()

    def _raise_last_error(self) -> None:
        error = self._error
        if error:
            raise error.with_traceback(None)
