"""A file lock that excludes both other processes and other threads."""

from __future__ import annotations

import fcntl
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet import words
from mdfleet.errors import Unavailable
from mdfleet.system import holders

if TYPE_CHECKING:
    import filelock

# Another process is waited for in rounds. Rounds are counted, not timed, so a waiter's own suspension uses up only one.
ROUND_SECONDS = 5.0
ROUNDS = 24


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

    @cached_property
    def _file_lock(self) -> filelock.BaseFileLock:
        import filelock  # This import is late because commands that only read take no lock.

        return filelock.FileLock(self.path, thread_local=False)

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
                self._file_lock.release()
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
        self._file_lock.release(force=True)

    @property
    def intact(self) -> bool:
        """Whether the locked file is still there. Deleting a held lock file admits a second holder."""
        return self._inode is not None and self._inode == self._current_inode()

    def _acquire_within(self, seconds: float) -> bool:
        import filelock

        try:
            self._file_lock.acquire(timeout=seconds, poll_interval=0.003)
        except filelock.Timeout:
            return False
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
