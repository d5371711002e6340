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
        self._fetch_began = -math.inf  # These are of the last successful fetch, on the monotonic clock.
        self._fetch_ended = -math.inf
        self.seen_tip: str | None = None  # the result of this process's last fetch or push that succeeded
        self.error: MdfleetError | None = None  # why the remote cannot be used, until a fetch succeeds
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
        """Fetch, unless a fetch has ended within `max_age` seconds, or has begun since this call.

        Raise if the remote is unreachable, or has no such branch.
        """
        asked = time.monotonic()
        with self._lock:
            if time.monotonic() < self._failed_at + self._delay:
                self._raise_last_error()
            is_recent = max_age > 0 and asked - self._fetch_ended < max_age
            if self.error or not (is_recent or self._fetch_began >= asked):
                self._fetch()

    def try_refresh(self) -> None:
        """Like `refresh`, for a caller that can do with the last known tip."""
        # While the remote is failing, another thread's try may hang for a minute, and is not waited for.
        if self.error:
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
                is_pushed = self.branch.push(new)
            self.seen_tip = self.tip()
            return is_pushed

    def _fetch(self) -> None:
        began = time.monotonic()
        branch = self.branch
        with self._backing_off_after(MdfleetError):
            try:
                tip = branch.fetch()
            except (RemoteUnavailable, ProcessKilled):
                branch.adopt_users_fetch()
                raise
            if tip is None:
                raise MdfleetError(f"{branch.remote} has no branch {branch.branch}", "Push it, or correct `target`.")
        self._fetch_began = began
        self._fetch_ended = time.monotonic()
        self.seen_tip = tip
        self.error = None

    @contextlib.contextmanager
    def _backing_off_after(self, kind: type[MdfleetError]) -> Iterator[None]:
        try:
            yield
        except ProcessKilled:
            raise
        except kind as error:
            now = time.monotonic()
            # A fetch that succeeds does not end the run of failures, because it may be only the push that fails.
            if not self.error and now - self._failed_at > 2 * _LONGEST_DELAY:
                self._delay = 0.0
            self._delay = min(max(2 * self._delay, _FIRST_DELAY), _LONGEST_DELAY)
            self._failed_at = now
            # Git's words vary from one try to the next. The first are kept, so that the user is told once.
            if type(error) is not type(self.error):
                self.error = error
            self._raise_last_error()

    def _raise_last_error(self) -> None:
        error = self.error
        if error:
            raise error.with_traceback(None)
