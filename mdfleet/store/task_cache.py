"""What was learnt from the files in `todo/`, kept in `.mdfleet/` from one command to the next."""

from __future__ import annotations

import contextlib
import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from mdfleet import __version__
from mdfleet.config.layout import Layout
from mdfleet.model.states import State
from mdfleet.model.task import Task
from mdfleet.store.reader import Stub, TaskFile
from mdfleet.system import files

WORTH_SAVING = 50  # files to add or drop; fewer cost less than writing a cache


def load_stubs(layout: Layout) -> dict[str, Stub]:
    ids, *columns = json.loads(_read(layout, "stubs") or "[[]]")
    return dict(zip(ids, map(Stub._make, zip(*columns, strict=True)), strict=True))


def save_stubs(layout: Layout, stubs: Mapping[str, Stub]) -> None:
    """By columns, which load in half the time of rows."""
    columns = [list(stubs), *zip(*stubs.values(), strict=True)]
    _write(layout, "stubs", json.dumps(columns, separators=(",", ":")).encode())


class _Reading(NamedTuple):
    signature: files.Signature
    digest: str
    writing: bool | None
    task: Task


def load_entries(layout: Layout) -> list[TaskFile]:
    """As the files were. Whether they still are is for the reader to check, by their signatures."""
    if not (data := _read(layout, "tasks")):
        return []
    import msgspec

    folder = layout.folders[State.TODO]
    return [
        TaskFile(t.id, State.TODO, folder / f"{t.id}.md", digest, sign[2] / 1e9, t, writing=writing, signature=sign)
        for sign, digest, writing, t in msgspec.msgpack.decode(data, type=list[_Reading])
    ]


def save_entries(layout: Layout, entries: Iterable[TaskFile]) -> None:
    import msgspec

    readings = [_Reading(e.signature, e.digest, e.writing, e.task) for e in entries if e.signature]
    with contextlib.suppress(UnicodeEncodeError, OverflowError):  # half a character, or a number of twenty digits
        _write(layout, "tasks", msgspec.msgpack.encode(readings))


def _read(layout: Layout, name: str) -> bytes:
    """Nothing, if the cache is damaged or from another mdfleet, which may read a file differently."""
    try:
        seal, _, data = (layout.cache / name).read_bytes().partition(b"\n")
    except OSError:
        return b""
    return data if seal == _seal(data) else b""


def _write(layout: Layout, name: str, data: bytes) -> None:
    with contextlib.suppress(OSError):  # reading must work on a read-only queue
        layout.cache.mkdir(exist_ok=True)
        files.atomic_write(layout.cache / name, _seal(data) + b"\n" + data, durable=False)


def _seal(data: bytes) -> bytes:
    return f"mdfleet {__version__} {_build():x} {zlib.crc32(data):08x}".encode()


def _build() -> int:
    """Tells apart installations of one version, as from two commits, by the code that reads and caches tasks."""
    top = Path(__file__).parents[1]
    sources = [*sorted(top.glob("model/*.py")), top / "store/reader.py", Path(__file__)]
    return hash(tuple(filter(None, map(files.signature, sources))))
