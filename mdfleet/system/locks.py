"""A file lock that excludes both other processes and other threads."""

from __future__ import annotations

import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import filelock


class Lock:
    """A lock that the system releases when its process dies, so it is never stale.

    As a context manager it blocks, and is re-entrant within a thread. The methods are for holding it without blocking.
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
                self._file_lock.acquire(poll_interval=0.003)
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
        try:
            self._file_lock.acquire(timeout=timeout, poll_interval=0.02)
        except TimeoutError:
            return False
        self._inode = self._current_inode()
        return True

    def is_held(self) -> bool:
        """Whether someone else holds the lock at this instant."""
        if not self.path.exists():
            return False
        try:
            was_free = self.try_acquire()
        except (FileNotFoundError, FileExistsError):  # The lock's folder is being deleted.
            return False
        self.release()
        return not was_free

    def release(self) -> None:
        self._file_lock.release(force=True)

    @property
    def intact(self) -> bool:
        """Whether the locked file is still there. Deleting a held lock file admits a second holder."""
        return self._inode is not None and self._inode == self._current_inode()

    def _current_inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except OSError:
            return None
