"""Every file that mdfleet writes goes through here, so that a crash leaves the old contents or the new."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import signal
import stat
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

Signature = tuple[int, int, int, int]

signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
# In nanoseconds, with a margin. The coarse one is for file systems that keep no fractions of a second.
_FINE_TICK = 20 * 10**6
_COARSE_TICK = 3 * 10**9
_PIECE = 64 * 1024  # asking for megabytes at once costs more than reading a small file


def atomic_write(path: Path, data: bytes | str, *, durable: bool = True, mode: int | None = None) -> None:
    """Write aside, flush, and rename into place. Only caches may skip `durable`."""
    aside = path.with_name(f".mdfleet-{os.urandom(6).hex()}.tmp")
    try:
        with aside.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data.encode(errors="replace") if isinstance(data, str) else data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(aside, path)
    except BaseException:
        aside.unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)


def append(path: Path, data: bytes) -> None:
    """Add to an existing file in place, so that nothing written meanwhile is replaced."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:  # a full disk: leave no half section
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            raise
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rename(source: Path, target: Path) -> None:
    os.rename(source, target)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_whole(path: Path, limit: int) -> tuple[bytes, bool | None]:
    """Up to `limit` bytes, and whether any process has the file open for writing (None if that is unknown)."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        writing, data = _has_writer(descriptor), b""
        while piece := os.read(descriptor, min(limit - len(data), _PIECE)):
            data += piece
        return data, writing
    finally:
        os.close(descriptor)


def read_plain(path: str, limit: int) -> bytes | None:
    """Up to `limit` bytes. None if it is missing, or a link, a pipe or the like."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError):
        return None
    with open(descriptor, "rb") as file:
        return file.read(limit)


def _has_writer(descriptor: int) -> bool | None:
    """Linux refuses a read lease on a file that is open for writing."""
    if sys.platform != "linux":
        return None
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # a lease's default signal would kill us
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def read_text(path: Path) -> str:
    """The file's text, or nothing if it is not there."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file; empty if the file is missing or damaged."""
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def read_as(path: Path, shape: type[T]) -> T | None:
    """The object in a file, as a dataclass or a typed dict. None if it is missing, empty or not of that shape."""
    if not (data := read_json(path)):
        return None
    import msgspec

    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError:
        return None


def write_cache(path: Path, data: object) -> None:
    """Write something that can be lost. It never brings a deleted queue's folder back."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        atomic_write(path, json.dumps(data, default=vars), durable=False)


def overwrite_cache(path: Path, data: object) -> None:
    """Like `write_cache`, but cheap, for a small file that changes all the time.

    It is one write in place, which a kill cannot cut. A reader in that very instant may take the file for damaged.
    """
    try:
        descriptor = os.open(path, os.O_WRONLY)
    except OSError:
        write_cache(path, data)
        return
    try:
        with contextlib.suppress(OSError):
            os.write(descriptor, json.dumps(data, default=vars).encode().ljust(os.fstat(descriptor).st_size))
    finally:
        os.close(descriptor)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def few_names_in(folder: Path, most: int) -> list[str] | None:
    """None if there are more, which takes no longer to find out in a huge folder."""
    try:
        with os.scandir(folder) as entries:
            found = [entry.name for entry in islice(entries, most + 1)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return found if len(found) <= most else None


def signature(path: Path | str, folder: int | None = None) -> Signature | None:
    """Changes whenever the file does, once it `is_reliable`. `folder` is an open one that holds it."""
    try:
        return signature_of(os.stat(path, dir_fd=folder))
    except OSError:
        return None


def signatures(folder: Path, names: Sequence[str]) -> list[Signature | None]:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return [None] * len(names)
    try:
        return [signature(name, descriptor) for name in names]
    finally:
        os.close(descriptor)


def is_reliable(signature: Signature) -> bool:
    """Not until the file system's clock has ticked: a second edit could leave the same size and times.

    Ask before reading the file.
    """
    changed = signature[3]
    return time.time_ns() - changed > (_FINE_TICK if changed % 10**9 else _COARSE_TICK)


def digest(data: bytes) -> str:
    """The id that git gives these contents."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def short_key(path: Path) -> str:
    """A readable folder name that stands for `path`."""
    name = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in path.name)
    return f"{name.strip('-')[:30] or 'x'}-{digest(os.fsencode(path))[:8]}"


def remove(path: Path) -> None:
    """Delete a file, a link or a tree. Links are never followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil  # late, since it brings every compression library with it

    try:
        shutil.rmtree(path)
    except PermissionError:  # read-only folders, as in a module cache
        for folder, inner, _ in os.walk(path):
            for name in inner:
                if not os.path.islink(child := os.path.join(folder, name)):
                    os.chmod(child, stat.S_IRWXU)
        shutil.rmtree(path)
