"""A file lock that excludes both other processes and other threads."""

from __future__ import annotations

import fcntl
import os
import threading
import time
from pathlib import Path

from mdfleet import words
from mdfleet.errors import Unavailable
from mdfleet.system import holders

# Another process is waited for in rounds. Rounds are counted, not timed, so a waiter's own suspension uses up only one.
ROUND_SECONDS = 5.0
ROUNDS = 24
_POLL_SECONDS = 0.003


class LockBusy(Unavailable):
    """Another process has held a lock for too long, or is suspended while it holds it."""


class Lock:
    """A lock that the system releases when its process dies, so it is never stale.

    As a context manager it waits, but not for ever, and is re-entrant within a thread. `try_acquire` does not wait.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.depth = 0  # How many nested `with` blocks hold the lock.
        self._thread_lock = threading.RLock()
        self._inode: int | None = None
        self._descriptor: int | None = None  # of the file, while it is locked

    def __enter__(self) -> None:
        self._thread_lock.acquire()
        try:
            if not self.depth:
                self._wait_for_file_lock()
        except BaseException:
            self._thread_lock.release()
            raise
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        try:
            if not self.depth:
                self.release()
        finally:
            self._thread_lock.release()

    def try_acquire(self, timeout: float = 0) -> bool:
        """Try for up to `timeout` seconds to get the lock. On success, the caller must release it."""
        acquired = self._acquire_within(timeout)
        if not acquired and not self.is_held():  # Only a probe was in the way, and that is over in an instant.
            acquired = self._acquire_within(0.25)
        if acquired:
            self._inode = self._current_inode()
        return acquired

    def is_held(self) -> bool:
        """Whether the lock has a holder at this instant.

        A holder's lock is exclusive. This asks for a shared one, so it is never itself mistaken for a holder.
        """
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing is not enough if another thread has just forked.
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    @property
    def intact(self) -> bool:
        """Whether the locked file is still there. Deleting a held lock file admits a second holder."""
        return self._inode is not None and self._inode == self._current_inode()

    def _acquire_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._acquire_now():
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _acquire_now(self) -> bool:
        if self._descriptor is not None:
            return True
        if not self.path.parent.is_dir():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self._descriptor = descriptor
        return True

    def _wait_for_file_lock(self) -> None:
        for _ in range(ROUNDS):
            if self._acquire_within(ROUND_SECONDS):
                return
            holder = holders.holder_of(self.path)
            if holder and holders.is_suspended(holder.pid):
                raise LockBusy(f"{holder} is suspended, and holds {self.path}", holders.how_to_wake(holder.pid))

        waited = words.duration(ROUNDS * ROUND_SECONDS)
        if holder is None:
            raise LockBusy(f"{self.path} has been locked for {waited}", "Find its holder with `lsof`, and end that.")
        fix = f"Try again later, or end it with `kill {holder.pid}`."
        raise LockBusy(f"{holder} has held {self.path} for {waited}", fix)

    def _current_inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except OSError:
            return None
