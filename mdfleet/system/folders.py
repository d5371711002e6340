"""Tidies and deletes folders in which a task's commands have run, and may have left anything."""

from __future__ import annotations

import contextlib
import fcntl
import logging
import os
import re
import shutil
import stat
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from mdfleet.errors import is_shortage
from mdfleet.system import files

UNDELETABLE = "undeletable"
# These hold most of a worktree's files, and git reads none of them. Looking at each one would take seconds.
_DEPENDENCIES = ("node_modules", "site-packages")
_FICLONE = 0x40049409  # This is Linux's request to share a file's blocks. Python names it only from 3.12.

logger = logging.getLogger(__name__)


@dataclass
class Survey:
    """What `tidy` has seen in a folder. Paths are relative to that folder."""

    read_only: list[str] = field(default_factory=list)
    signatures: dict[str, files.Signature | None] = field(default_factory=dict)  # A subfolder's is None.
    is_complete: bool = True  # False if anything could not be read, or was passed over as a dependency

    @property
    def digest(self) -> str:
        """A value that changes whenever anything in the folder does. That of an incomplete survey matches no other."""
        if not self.is_complete:
            return os.urandom(20).hex()
        return files.digest(ascii(sorted(self.signatures.items())).encode())

    @property
    def is_reliable(self) -> bool:
        """Whether any edit from now on is sure to give another digest."""
        return self.is_complete and all(map(files.is_reliable, filter(None, self.signatures.values())))


def tidy(top: Path, leave_out: str | None = None) -> Survey:
    """Make every folder writable and every file readable, and delete pipes and sockets. Links are never followed.

    Git silently skips a folder that it cannot read, and waits for ever on a pipe that is named `.gitignore`.
    The path `leave_out`, relative to `top`, is skipped. No process may be at work in the folder.
    """
    survey = Survey()
    prefix = f"{top}/"
    pending = [(str(top), False)]
    while pending:
        path, in_dependencies = pending.pop()
        name = path.removeprefix(prefix)
        if name == leave_out:
            continue
        try:
            status = os.lstat(path)
            mode = status.st_mode
            survey.signatures[name] = None if stat.S_ISDIR(mode) else files.signature_of(status)
            if stat.S_ISDIR(mode):
                _grant(path, mode, stat.S_IRWXU)
                in_dependencies = in_dependencies or os.path.basename(path) in _DEPENDENCIES
                for entry in list(os.scandir(path)):
                    if in_dependencies and entry.is_file(follow_symlinks=False):
                        survey.is_complete = False
                    else:
                        pending.append((entry.path, in_dependencies))
            elif stat.S_ISREG(mode):
                _grant(path, mode, stat.S_IRUSR)
                if not mode & stat.S_IWUSR:
                    survey.read_only.append(name)
            elif not stat.S_ISLNK(mode) and not stat.S_ISCHR(mode):  # With such a device, an overlay marks a deletion.
                os.unlink(path)
        except OSError:  # What is missing or belongs to another user is left to fail in the step that needs it.
            survey.is_complete = False
    return survey


def find(top: Path, name: str) -> list[Path]:
    """List everything with this name, even in folders that had been made unreadable. Links are never followed."""
    return [Path(entry.path) for entry in _entries(top) if entry.name == name]


def remove_links(top: Path) -> None:
    """Delete every symlink, so that nothing that is written in the folder can end up outside it."""
    for entry in _entries(top):
        if entry.is_symlink():
            os.unlink(entry.path)


def open_regular_files(top: Path, pattern: re.Pattern[str]) -> Iterator[tuple[str, BinaryIO]]:
    """Open each regular file whose relative path matches. No link is followed, even if it is put there meanwhile."""
    for parent, _, names, folder in os.fwalk(top):
        for name in names:
            path = f"{parent}/{name}".removeprefix(f"{top}/")
            if not pattern.fullmatch(path):
                continue
            try:
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            except OSError as error:
                if is_shortage(error):
                    raise
                continue
            with open(descriptor, "rb") as file:
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    yield path, file


def make_real(path: Path) -> bool:
    """Make a folder, unless a symlink or a file is in the way. A write through a link could change the user's files."""
    if passes_through_symlink(path):
        return False
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return False
    return True


def passes_through_symlink(path: Path) -> bool:
    return os.path.realpath(path) != str(path)


def clone(source: Path, destination: Path) -> None:
    """Copy a folder, with its links as links. On Btrfs and XFS the copy shares its blocks until one side changes."""
    shutil.copytree(source, destination, symlinks=True, copy_function=_clone_file)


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


def delete_soon(path: Path, beside: Path) -> None:
    """Move a folder into `beside/trash/`, and delete it there in a thread, along with what a crash has left."""
    trash = beside / "trash"
    try:
        move_into(path, trash)
    except FileNotFoundError:
        return

    def empty_trash() -> None:
        for name in files.list_folder(trash):
            with contextlib.suppress(OSError, RecursionError):  # Another thread may be deleting it too.
                files.remove(trash / name)

    threading.Thread(target=empty_trash, name="trash").start()


def move_into(path: Path, folder: Path) -> Path:
    """Move a file or a folder into `folder`, under a new name that says when. Return its new path."""
    destination = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"
    folder.mkdir(exist_ok=True)
    os.rename(path, destination)
    return destination


def _clone_file(source: str, destination: str) -> None:
    if sys.platform == "linux":
        # Other file systems refuse the request.
        with contextlib.suppress(OSError), open(source, "rb") as original, open(destination, "wb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
            shutil.copystat(source, destination)
            return
    shutil.copy2(source, destination)


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    pending = [str(top)]
    while pending:
        path = pending.pop()
        try:
            _grant(path, os.lstat(path).st_mode, stat.S_IRWXU)
            entries = list(os.scandir(path))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        yield from entries


def _grant(path: str, mode: int, permissions: int) -> None:
    if mode & permissions != permissions:
        os.chmod(path, stat.S_IMODE(mode) | permissions)
