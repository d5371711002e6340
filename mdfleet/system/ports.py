"""Reserves blocks of ten ports, so that no two runs or checks on this machine share a port."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mdfleet.errors import MdfleetError
from mdfleet.system.locks import Lock

_BLOCK_SIZE = 10
# These ports are below the range from which systems pick the ports of outgoing connections.
_FIRST_PORT = 21000
_LAST_PORT = 31000

# The first port of each block that this process holds. Skipping these blocks saves trying their locks.
_reserved: set[int] = set()


@contextmanager
def reserve_block(folder: Path) -> Iterator[int]:
    """Reserve a free block and yield its first port. `folder` has the lock files, which all queues share."""
    for first in range(_FIRST_PORT, _LAST_PORT, _BLOCK_SIZE):
        if first in _reserved:
            continue
        lock = Lock(folder / f"{first}.lock")
        if not lock.try_acquire():
            continue
        _reserved.add(first)
        try:
            if all(_is_unused(port) for port in range(first, first + _BLOCK_SIZE)):
                yield first
                return
        finally:
            _reserved.discard(first)
            lock.release()
    raise MdfleetError(f"no ten free ports between {_FIRST_PORT} and {_LAST_PORT}", "Stop the servers that use them.")


def _is_unused(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            return error.errno != errno.EADDRINUSE
    return True
