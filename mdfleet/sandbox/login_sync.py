"""Keeps the login files that are mounted in a sandbox in step with the account's own.

Outside a sandbox, a program renews its token by replacing the login file. A mount goes on showing the old file, whose
token no longer works. So the new contents are copied into the old file, and a later renewal inside is copied back.
"""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from mdfleet.sandbox import secrets

_MAX_BYTES = 1024 * 1024

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def following(logins: Iterable[Path]) -> Iterator[Callable[[], None]]:
    """Yield the function to call now and then while the sandbox runs."""
    with contextlib.ExitStack() as stack:
        mounted = []
        for path in secrets.existing(logins):
            with contextlib.suppress(OSError):  # A read-only login cannot be renewed.
                mounted.append(_MountedLogin(path, stack.enter_context(path.open("r+b", buffering=0))))

        def sync() -> None:
            for login in mounted:
                try:
                    login.sync()
                except OSError as error:
                    logger.debug("could not keep %s in step: %s", login.path, error)

        stack.callback(sync)
        yield sync


class _MountedLogin:
    def __init__(self, path: Path, mounted: BinaryIO) -> None:
        self.path = path
        self._mounted = mounted
        self._last_agreed = _read(mounted)

    def sync(self) -> None:
        with self.path.open("r+b", buffering=0) as current:
            outside, inside = _read(current), _read(self._mounted)
            if outside == inside or os.path.sameopenfile(current.fileno(), self._mounted.fileno()):
                self._last_agreed = outside
            elif outside != self._last_agreed:
                self._copy(outside, self._mounted)
            elif inside:  # It is empty for a moment while the program rewrites it.
                self._copy(inside, current)

    def _copy(self, contents: bytes, file: BinaryIO) -> None:
        """Write in place, because other sandboxes may have the same file mounted."""
        os.pwrite(file.fileno(), contents, 0)
        file.truncate(len(contents))
        self._last_agreed = contents


def _read(file: BinaryIO) -> bytes:
    return os.pread(file.fileno(), _MAX_BYTES, 0)
