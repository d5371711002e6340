"""The index's working copy: every topic's links, in order. It is a cache, and spares reading what has not changed."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mdfleet.system import files

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS links (topic, key, name, target, gist, source, PRIMARY KEY (topic, key)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_source ON links (source);
CREATE TABLE IF NOT EXISTS parts (topic, whole, prefix, PRIMARY KEY (topic, whole, prefix)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS stamp (head);
"""
_LAST = b"\xff"  # in no UTF-8 text
_RANGE = "SELECT topic, key, name, target, gist FROM links WHERE topic = ? AND key >= ? AND key < ? ORDER BY key"


class NoteLink(NamedTuple):
    """One line of a topic."""

    topic: str
    key: bytes  # its place there; none is a prefix of another
    name: str
    target: str  # a path within the queue
    gist: str


class Catalogue:
    """Changes are kept only by `seal`."""

    def __init__(self, path: Path) -> None:
        try:
            self._open(path)
        except sqlite3.DatabaseError:
            self.close()
            files.remove(path)
            self._open(path)

    def _open(self, path: Path) -> None:
        self._db = sqlite3.connect(path)
        self._db.executescript(_SCHEMA)
        self.head: str | None = next((head for (head,) in self._db.execute("SELECT head FROM stamp")), None)

    def close(self) -> None:
        self._db.close()

    def seal(self, head: str) -> None:
        """Note that this describes the queue at commit `head`."""
        self._db.execute("DELETE FROM stamp")
        self._db.execute("INSERT INTO stamp VALUES (?)", [head])
        self._db.commit()

    def clear(self) -> None:
        self._db.execute("DELETE FROM links")
        self._db.execute("DELETE FROM parts")

    def replace(self, source: str, links: Iterable[NoteLink]) -> set[NoteLink]:
        """Make these the links that `source` gives rise to. Returns those that came or went."""
        rows = self._db.execute("SELECT topic, key, name, target, gist FROM links WHERE source = ?", [source])
        old, new = set(map(NoteLink._make, rows)), set(links)
        self._db.executemany("DELETE FROM links WHERE topic = ? AND key = ?", [link[:2] for link in old - new])
        self._db.executemany("REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)", [(*link, source) for link in new - old])
        return old ^ new

    def links(self, topic: str, prefix: bytes = b"", limit: int = 1) -> list[NoteLink]:
        """The first of those whose keys start with `prefix`."""
        return self._select(f"{_RANGE} LIMIT {limit}", topic, prefix, prefix + _LAST)

    def ends(self, topic: str, prefix: bytes) -> tuple[NoteLink, NoteLink]:
        return self.links(topic, prefix)[0], self._select(f"{_RANGE} DESC LIMIT 1", topic, prefix, prefix + _LAST)[0]

    def split(self, topic: str, prefix: bytes) -> list[bytes]:
        """The longer prefixes into which these links fall, by the first byte in which they differ."""
        first, last = self.ends(topic, prefix)
        length = next(n for n, (a, b) in enumerate(zip(first.key, last.key, strict=False), 1) if a != b)
        found = [first.key[:length]]
        while after := self._select(f"{_RANGE} LIMIT 1", topic, found[-1] + _LAST, prefix + _LAST):
            found.append(after[0].key[:length])
        return found

    def swap_parts(self, topic: str, whole: bytes, parts: list[bytes]) -> list[bytes]:
        """Remember how a page is split. Returns how it was."""
        rows = self._db.execute("SELECT prefix FROM parts WHERE topic = ? AND whole = ?", [topic, whole])
        old = sorted(prefix for (prefix,) in rows)
        if old != parts:
            self._db.execute("DELETE FROM parts WHERE topic = ? AND whole = ?", [topic, whole])
            self._db.executemany("INSERT INTO parts VALUES (?, ?, ?)", [(topic, whole, part) for part in parts])
        return old

    def _select(self, query: str, topic: str, low: bytes, high: bytes) -> list[NoteLink]:
        return list(map(NoteLink._make, self._db.execute(query, [topic, low, high])))
