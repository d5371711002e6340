"""`.mdfleet/tasks`: the parsed files of a long `todo/`, kept from one command to the next.

It holds one stub for each task, with the whole parsed file encoded inside. A command that needs few tasks therefore
decodes few.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from mdfleet import __version__
from mdfleet.config.layout import Layout
from mdfleet.model.states import State
from mdfleet.model.task import Task
from mdfleet.store.reader import Scan
from mdfleet.store.task_file import Stub, TaskFile, modified_at
from mdfleet.system import files

MIN_CHANGES = 50  # parsing fewer files than this costs less than writing the cache


class _Parsed(NamedTuple):
    """What `Stub.encoded` holds."""

    digest: str
    writing: bool | None
    task: Task


def load(layout: Layout) -> dict[str, Stub]:
    """The stubs by id, which may be out of date. A damaged cache, or one from another installation, has none."""
    try:
        header, _, data = (layout.cache / "tasks").read_bytes().partition(b"\n")
    except OSError:
        return {}
    if header != _header(data):
        return {}

    return msgspec.msgpack.decode(data, type=dict[str, Stub])


def decode_files(layout: Layout, stubs: Mapping[str, Stub]) -> Iterator[TaskFile]:
    """The files as they were when they were cached."""
    if not stubs:
        return

    decoder = msgspec.msgpack.Decoder(_Parsed)
    for task_id, stub in stubs.items():
        digest, writing, task = decoder.decode(stub.encoded)
        path = layout.folders[State.TODO] / f"{task_id}.md"
        modified = modified_at(stub.signature)
        yield TaskFile(task_id, State.TODO, path, digest, modified, task, writing=writing, signature=stub.signature)


def update(layout: Layout, cached: Mapping[str, Stub], scan: Scan) -> None:
    """Write the cache again if `scan` differs enough from the stubs that were loaded."""
    kept = dict(scan.unread)
    added = []
    for task_id, task_file in scan.task_files.items():
        stub = task_file.stub
        if stub is None:
            continue
        if task_id in cached and cached[task_id].signature == task_file.signature:
            kept[task_id] = cached[task_id]
        else:
            added.append((task_file, stub))
    dropped = len(cached) - len(kept)
    if len(added) + dropped < MIN_CHANGES:
        return

    for task_file, stub in added:
        # MessagePack cannot hold a lone surrogate, or a number of over 64 bits. Such a task is not cached.
        with contextlib.suppress(UnicodeEncodeError, OverflowError):
            encoded = msgspec.msgpack.encode(_Parsed(task_file.digest, task_file.writing, task_file.task))
            kept[task_file.id] = stub._replace(encoded=encoded)
    # Commands that only read must work on a read-only queue, and with a file that is dated centuries ahead.
    with contextlib.suppress(OSError, OverflowError):
        data = msgspec.msgpack.encode(kept)
        layout.cache.mkdir(exist_ok=True)
        files.atomic_write(layout.cache / "tasks", _header(data) + b"\n" + data, durable=False)


def _header(data: bytes) -> bytes:
    return f"mdfleet {__version__} {_build_id():x} {zlib.crc32(data):08x}".encode()


def _build_id() -> int:
    """Tells apart two installations of one version, such as two commits, which may parse a file differently."""
    this_file = Path(__file__)
    sources = [this_file, this_file.with_name("task_file.py"), *sorted(this_file.parents[1].glob("model/*.py"))]
    return hash(tuple(files.signature(source) or 0 for source in sources))
