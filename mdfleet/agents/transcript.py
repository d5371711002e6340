"""Follows and copies the files in which programs record conversations. These have details that the output lacks.

A sandboxed run can write to those files and their folders, so no link there is followed, and no pipe is waited on.
"""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mdfleet.agents.parsing import json_object
from mdfleet.errors import is_shortage

_MAX_LINE_BYTES = 4 * 1024 * 1024

logger = logging.getLogger(__name__)


class Transcript:
    """Follows a file of JSON lines while another process appends to it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def new_records(self) -> Iterator[dict[str, Any]]:
        """Yield the records added since the last call. A huge record is skipped."""
        try:
            with _open_regular_file(self._path) as file:
                file.seek(self._offset)
                while True:
                    line = file.readline(_MAX_LINE_BYTES)
                    if not line.endswith(b"\n") and len(line) < _MAX_LINE_BYTES:
                        return  # A half-written record is left for the next call.
                    self._offset += len(line)
                    record = json_object(line.decode(errors="replace"))
                    if record:
                        yield record
        except OSError as error:
            logger.debug("could not read %s: %s", self._path, error)


def copy(pattern: str, source: Path, target: Path) -> bool:
    """Copy the matching files from one account's folder to another's. Return False if no file is copied.

    The two folders may be the user's own links, and so may a first folder that the pattern names, such as `sessions/`.
    """
    first, _, rest = pattern.partition("/")
    if rest and "*" not in first:
        source, target, pattern = source / first, target / first, rest
    if source.resolve() == target.resolve():
        return True

    copied = False
    for path in list(source.glob(pattern)):
        name = path.relative_to(source)
        try:
            _copy_file(name, source, target)
        except OSError as error:
            if is_shortage(error):
                raise
            logger.debug("could not copy %s: %s", path, error)
        else:
            copied = True
    return copied


def _copy_file(name: Path, source: Path, target: Path) -> None:
    if ".." in name.parts:
        raise OSError(f"{name} leads out of its folder")
    with (
        _open_folder(source, name.parent) as source_folder,
        _open_regular_file(name.name, source_folder) as original,
        _open_folder(target, name.parent, create=True) as target_folder,
    ):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name.name, dir_fd=target_folder)
        descriptor = os.open(name.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=target_folder)
        with open(descriptor, "wb") as duplicate:
            shutil.copyfileobj(original, duplicate)


@contextlib.contextmanager
def _open_folder(top: Path, below: Path, create: bool = False) -> Iterator[int]:
    """Open each folder from its parent's descriptor, so that a running agent cannot swap in a link meanwhile."""
    if create:
        top.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, folder)
        for name in below.parts:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, folder)
        yield folder


def _open_regular_file(path: Path | str, folder: int | None = None) -> BinaryIO:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a regular file")
    return open(descriptor, "rb")
