"""Reads and writes a note that both mdfleet and the user edit, in whatever encoding the user's editor saved it."""

from __future__ import annotations

import contextlib
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model.document import Document
from mdfleet.system import files
from mdfleet.system.locks import Lock


def lock(layout: Layout) -> Lock:
    """Hold this from reading a note until writing it, so that parallel trials lose none of each other's lines."""
    return Lock(layout.private / "experiment-notes.lock")


def read(path: Path) -> str:
    """A missing note is empty."""
    return _load(path).text


def write(path: Path, text: str) -> None:
    """The file keeps its line ends. It keeps its encoding too, unless that lacks characters that trials may write."""
    document = _load(path)
    if document.is_legacy:
        document = Document(document.raw)
    files.atomic_write(path, document.bom + document.encode(document.convert_line_ends(text)))


def _load(path: Path) -> Document:
    if not path.is_file():
        return Document("")
    data = b""
    with contextlib.suppress(FileNotFoundError):  # Some editors move a file away as they save it.
        data = path.read_bytes()
    try:
        return Document.decode(data)
    except BadInput as error:
        raise BadInput(f"{path}: {error.cause}", error.fix) from None
