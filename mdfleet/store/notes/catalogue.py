"""A SQLite cache of every link in the notes' index, sorted within each topic.

A topic such as "All tasks" can hold 100,000 links. With this cache, an update reads only the links near a change.
"""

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
_SELECT_LINKS = "SELECT topic, key, name, target, gist FROM links"
_MAX_BYTE = b"\xff"  # UTF-8 never uses this byte, so `prefix + _MAX_BYTE` sorts after every key with that prefix.


class NoteLink(NamedTuple):
    """One line on a topic's page."""

    topic: str
    key: bytes  # Links are sorted by this. No key is a prefix of another.
    name: str
    target: str  # a path within the queue
    summary: str


class Catalogue:
    """Changes are lost unless `save` is called. A damaged file is replaced by an empty one."""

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
        self.head: str | None = self._db.execute("SELECT max(head) FROM stamp").fetchone()[0]

    def close(self) -> None:
        self._db.close()

    def save(self, head: str) -> None:
        """Keep the changes, as a description of the queue at commit `head`."""
        self._db.execute("DELETE FROM stamp")
        self._db.execute("INSERT INTO stamp VALUES (?)", [head])
        self._db.commit()

    def clear(self) -> None:
        self._db.execute("DELETE FROM links")
        self._db.execute("DELETE FROM parts")

    def replace_links(self, source: str, links: Iterable[NoteLink]) -> set[NoteLink]:
        """Replace the links that were last stored under the name `source`. Returns those added or removed."""
        old = set(self._select("WHERE source = ?", source))
        new = set(links)
        for link in old - new:
            self._db.execute("DELETE FROM links WHERE topic = ? AND key = ?", [link.topic, link.key])
        for link in new - old:
            self._db.execute("REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?)", [*link, source])
        return old ^ new

    def has_links(self, topic: str, prefix: bytes = b"") -> bool:
        return bool(self.first_links(topic, prefix, 1))

    def first_links(self, topic: str, prefix: bytes, limit: int) -> list[NoteLink]:
        """The topic's first links whose keys start with `prefix`."""
        return self._range(topic, prefix, prefix + _MAX_BYTE, limit)

    def first_and_last(self, topic: str, prefix: bytes) -> tuple[NoteLink, NoteLink]:
        [first] = self._range(topic, prefix, prefix + _MAX_BYTE, 1)
        [last] = self._range(topic, prefix, prefix + _MAX_BYTE, 1, order="DESC")
        return first, last

    def split(self, topic: str, prefix: bytes) -> list[bytes]:
        """Divide the keys that start with `prefix` at the first byte where they differ. Returns the longer prefixes."""
        first, last = self.first_and_last(topic, prefix)
        length = len(prefix) + 1
        while first.key[:length] == last.key[:length]:
            length += 1
        prefixes = [first.key[:length]]
        while True:
            following = self._range(topic, prefixes[-1] + _MAX_BYTE, prefix + _MAX_BYTE, 1)
            if not following:
                return prefixes
            prefixes.append(following[0].key[:length])

    def replace_subpages(self, topic: str, prefix: bytes, subpages: list[bytes]) -> list[bytes]:
        """Store the prefixes into which a page is split. Returns those that were stored before."""
        rows = self._db.execute("SELECT prefix FROM parts WHERE topic = ? AND whole = ?", [topic, prefix])
        old = sorted(row[0] for row in rows)
        if old != subpages:
            self._db.execute("DELETE FROM parts WHERE topic = ? AND whole = ?", [topic, prefix])
            self._db.executemany("INSERT INTO parts VALUES (?, ?, ?)", [(topic, prefix, sub) for sub in subpages])
        return old

    def _range(self, topic: str, low: bytes, high: bytes, limit: int, order: str = "ASC") -> list[NoteLink]:
        clauses = f"WHERE topic = ? AND key >= ? AND key < ? ORDER BY key {order} LIMIT ?"
        return self._select(clauses, topic, low, high, limit)

    def _select(self, clauses: str, *parameters: object) -> list[NoteLink]:
        return [NoteLink(*row) for row in self._db.execute(f"{_SELECT_LINKS} {clauses}", parameters)]
