"""Reads and writes files. A crash during any write here leaves either the old contents or the new.

The busiest functions use descriptors and not `open`, which makes twice the system calls. Each call lets another thread
take the interpreter's lock, and in a busy supervisor that costs more than the call itself.

This module is also sent to cluster nodes, so it imports only the standard library at the top.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import io
import json
import logging
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# A signature is a plain tuple because one is made for every task file on every scan.
Signature = tuple[int, int, int, int]
signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")

# One tick of a file system's clock, with a margin. The coarse tick is for file systems that store whole seconds.
_FINE_TICK_NS = 20 * 10**6
_COARSE_TICK_NS = 3 * 10**9
_READ_SIZE = 64 * 1024  # Allocating a buffer of megabytes costs more than reading a small file.
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP)

logger = logging.getLogger(__name__)


class FileContents(NamedTuple):
    data: bytes
    has_writer: bool | None  # Whether any process has the file open for writing. None means unknown.


def atomic_write(
    path: Path,
    data: bytes | str,
    *,
    durable: bool = True,
    mode: int | None = None,
    before_rename: Callable[[], None] | None = None,
) -> None:
    """Write a temporary file, flush it, and rename it to `path`. Only caches may turn `durable` off.

    If `before_rename` raises, `path` stays as it is.
    """
    if isinstance(data, str):
        data = data.encode(errors="replace")
    temporary = path.with_name(f".mdfleet-{os.urandom(6).hex()}.tmp")
    try:
        with _open_descriptor(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as descriptor:
            if mode is not None:
                os.fchmod(descriptor, mode)
            while data:
                data = data[os.write(descriptor, data) :]
            if durable:
                _flush(descriptor)
        if before_rename:
            before_rename()
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        _sync_folder(path.parent)


def append(path: Path, data: bytes) -> None:
    """Append to an existing file in place, so that a concurrent edit by someone else is not replaced."""
    with _open_descriptor(path, os.O_WRONLY | os.O_APPEND) as descriptor:
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:
            # The disk may be full. Take back the partial write, so that the file does not end with half a section.
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            raise
        _flush(descriptor)


def rename(source: Path, target: Path) -> None:
    """Rename a file, and flush the rename to disk."""
    os.rename(source, target)
    _sync_folder(target.parent)


def flush(path: Path) -> None:
    """Wait until a file that something else wrote is on the disk."""
    with _open_descriptor(path, os.O_RDONLY) as descriptor:
        _flush(descriptor)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder. Links are never followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil  # This import is late because it loads every compression library.

    try:
        shutil.rmtree(path)
    except PermissionError:  # Some folders are read-only, such as those in Go's module cache.
        _make_folders_writable(path)
        shutil.rmtree(path)


def read_up_to(path: Path, limit: int) -> FileContents:
    """Read up to `limit` bytes, and find out whether another process is still writing the file."""
    with _open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK) as descriptor:
        has_writer = _has_writer(descriptor)
        return FileContents(_read(descriptor, limit), has_writer)


def read_regular_file(path: str, limit: int) -> bytes | None:
    """Read up to `limit` bytes of a regular file. Return None if the path is missing, or is a link, pipe or folder."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
        with _open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW) as descriptor:
            return _read(descriptor, limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_text(path: Path | str) -> str:
    """Return the file's text, or an empty string if there is no such file. A pipe or a socket is not a file."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return ""
        with _open_descriptor(path, os.O_RDONLY) as descriptor:
            data = _read(descriptor, sys.maxsize)
    except OSError as error:
        if error.errno not in _NO_SUCH_FILE:
            raise
        return ""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="replace").read()


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty dict if the file is missing or damaged."""
    text = read_text(path)
    if not text:
        return {}
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        logger.debug("ignoring %s, which is not valid JSON: %s", path, error)
        return {}
    return data if isinstance(data, dict) else {}


def read_typed_json(path: Path, shape: type[T]) -> T | None:
    """Read a JSON file into a dataclass or typed dict. Return None if the file is missing, empty or does not fit."""
    data = read_json(path)
    if not data:
        return None
    import msgspec

    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        logger.debug("ignoring %s, which has an unexpected shape: %s", path, error)
        return None


def write_cache(path: Path, data: object) -> None:
    """Write JSON that may be lost. Only the file's own folder is created, so a deleted queue is never recreated."""
    try:
        path.parent.mkdir(exist_ok=True)
        atomic_write(path, json.dumps(data, default=vars), durable=False)
    except OSError as error:
        logger.debug("could not write %s: %s", path, error)


def overwrite_cache(path: Path, data: object) -> None:
    """Like `write_cache`, but cheaper, for a small file that changes all the time.

    The file is changed in place by one write, which a kill cannot cut short. A process that reads the file at that very
    instant may see damaged JSON.
    """
    encoded = json.dumps(data, default=vars).encode()
    try:
        with _open_descriptor(path, os.O_WRONLY) as descriptor:
            old_size = os.fstat(descriptor).st_size
            os.write(descriptor, encoded.ljust(old_size))
    except OSError:
        write_cache(path, data)


def list_folder(folder: Path) -> list[str]:
    """List a folder. A missing folder counts as empty."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def list_small_folder(folder: Path, most: int) -> list[str] | None:
    """List a folder, or return None if it has more than `most` entries. A huge folder takes no longer."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in islice(entries, most + 1)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    if len(names) > most:
        return None
    return names


def signature(path: Path | str, folder: int | None = None) -> Signature | None:
    """Return a value that changes whenever the file does (but see `is_reliable`), or None if the file is missing.

    `folder` is the descriptor of an open folder that `path` is relative to.
    """
    try:
        return signature_of(os.stat(path, dir_fd=folder))
    except OSError:
        return None


def signatures(folder: Path, names: Sequence[str]) -> list[Signature | None]:
    try:
        with _open_descriptor(folder, os.O_RDONLY) as descriptor:
            return [signature(name, descriptor) for name in names]
    except OSError:
        return [None] * len(names)


def is_reliable(signature: Signature) -> bool:
    """Whether the next edit is sure to change the signature. Call this before reading the file.

    Until the file system's clock has ticked, a second edit could leave the same size and times.
    """
    changed_ns = signature[3]
    has_fraction = changed_ns % 10**9 != 0
    tick_ns = _FINE_TICK_NS if has_fraction else _COARSE_TICK_NS
    return time.time_ns() - changed_ns > tick_ns


def digest(data: bytes) -> str:
    """Return the id that git gives a blob with these contents."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def short_key(path: Path) -> str:
    """Return a short, readable folder name that is unique to `path`."""
    name = re.sub("[^A-Za-z0-9]", "-", path.name).strip("-")[:30] or "x"
    return f"{name}-{digest(os.fsencode(path))[:8]}"


@contextlib.contextmanager
def _open_descriptor(path: Path | str, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read(descriptor: int, limit: int) -> bytes:
    data = bytearray()
    while chunk := os.read(descriptor, min(limit - len(data), _READ_SIZE)):
        data += chunk
    return bytes(data)


def _flush(descriptor: int) -> None:
    """Wait until the data is on the disk. On macOS, `fsync` only hands it to the drive, which may still lose it."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # Network disks may not offer it.
                raise


def _sync_folder(folder: Path) -> None:
    with _open_descriptor(folder, os.O_RDONLY) as descriptor:
        _flush(descriptor)


def _make_folders_writable(top: Path) -> None:
    top.chmod(stat.S_IRWXU)
    for parent, subfolders, _ in os.walk(top):
        for name in subfolders:
            folder = Path(parent, name)
            if not folder.is_symlink():
                with contextlib.suppress(PermissionError):  # Another user's folder may be empty, and so deletable.
                    folder.chmod(stat.S_IRWXU)


def _has_writer(descriptor: int) -> bool | None:
    """Try to take a read lease, which Linux refuses while the file is open for writing."""
    if sys.platform != "linux":
        return None
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # A lease's default signal would kill this process.
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
