"""Tidies and deletes folders in which a task's commands have run, and may have left anything."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import stat
import time
from pathlib import Path

from mdfleet.errors import is_shortage
from mdfleet.system import files

UNDELETABLE = "undeletable"
# These hold most of a worktree's files, and git reads none of them. Looking at each one would take seconds.
_DEPENDENCIES = ("node_modules", "site-packages")

logger = logging.getLogger(__name__)


def tidy(top: Path) -> list[str]:
    """Make every folder writable and every file readable, and delete pipes and sockets. Links are never followed.

    Git silently skips a folder that it cannot read, and waits for ever on a pipe that is named `.gitignore`.
    Returns the files that are read-only, relative to `top`. No process may be at work in the folder.
    """
    read_only = []
    pending = [(str(top), False)]
    while pending:
        path, in_dependencies = pending.pop()
        # What is missing or belongs to another user is left to fail in the step that needs it.
        with contextlib.suppress(OSError):
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode):
                _grant(path, mode, stat.S_IRWXU)
                in_dependencies = in_dependencies or os.path.basename(path) in _DEPENDENCIES
                for entry in list(os.scandir(path)):
                    if not (in_dependencies and entry.is_file(follow_symlinks=False)):
                        pending.append((entry.path, in_dependencies))
            elif stat.S_ISREG(mode):
                _grant(path, mode, stat.S_IRUSR)
                if not mode & stat.S_IWUSR:
                    read_only.append(path.removeprefix(f"{top}/"))
            elif not stat.S_ISLNK(mode):
                os.unlink(path)
    return read_only


def delete(path: Path, beside: Path) -> None:
    """Delete a folder. What cannot be deleted, such as files that a container wrote, moves to `beside/undeletable/`."""
    try:
        files.remove(path)
    except (OSError, RecursionError) as error:
        if is_shortage(error):
            raise
        logger.debug("%s cannot be deleted, so it is set aside", path, exc_info=True)
        with contextlib.suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)
        if os.path.lexists(path):
            move_into(path, beside / UNDELETABLE)


def move_into(path: Path, folder: Path) -> Path:
    """Move a file or a folder into `folder`, under a new name that says when. Return its new path."""
    destination = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    folder.mkdir(exist_ok=True)
    os.rename(path, destination)
    return destination


def _grant(path: str, mode: int, permissions: int) -> None:
    if mode & permissions != permissions:
        os.chmod(path, stat.S_IMODE(mode) | permissions)
