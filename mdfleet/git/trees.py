"""Comparing trees, and combining those that leave nothing to decide. Both read only the folders that differ."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.git.command import GitError
from mdfleet.git.objects import Objects

GITLINK = "160000"

# Mode and id, by name. A folder's name ends in a slash, which is how git sorts it.
Tree = Mapping[bytes, tuple[bytes, bytes]]


@dataclass(frozen=True)
class Change:
    path: str
    mode: str  # the new one; all zeros if it was deleted
    blob: str
    old_blob: str = ""  # empty for a new file, and for what was a submodule

    @property
    def deleted(self) -> bool:
        return not int(self.mode)

    @property
    def is_blob(self) -> bool:
        """Whether the path now holds a file or a link."""
        return not self.deleted and self.mode != GITLINK


class Trees:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def changes(self, old: str, new: str) -> list[Change]:
        """Both ends of a rename are listed, and so are changes of mode."""
        return list(self._changes(self._read(old), self._read(new), b""))

    def combine(self, base: str, ours: str, theirs: str) -> str | None:
        """Both sides' changes as one tree. None if both touched a path, or anything else needs git's judgement."""
        sides = self._read(base), self._read(ours), self._read(theirs)
        try:
            return self._combine(*sides)
        except GitError:  # from 2.40, only a merge may write a tree that fsck warns of, as with a linked .gitignore
            return None

    def replace(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """`tree` with other contents in some of its files."""
        entries = dict(self._read(tree))
        folders: dict[bytes, dict[str, bytes]] = {}
        for path, data in contents.items():
            first, slash, rest = path.partition("/")
            name = os.fsencode(first + slash)
            if rest:
                folders.setdefault(name, {})[rest] = data
            else:
                entries[name] = entries[name][0], bytes.fromhex(self._objects.write("blob", data))
        for name, inside in folders.items():
            mode, old = entries[name]
            entries[name] = mode, bytes.fromhex(self.replace(old.hex(), inside))
        return self._write(entries)

    def _changes(self, old: Tree, new: Tree, folder: bytes) -> Iterator[Change]:
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            if name.endswith(b"/"):
                yield from self._changes(self._within(old, name), self._within(new, name), folder + name)
            else:
                mode, blob = new.get(name) or (b"000000", bytes(len(old[name][1])))
                old_mode, old_blob = old.get(name, (b"", b""))
                was = "" if old_mode.decode() == GITLINK else old_blob.hex()
                yield Change(os.fsdecode(folder + name), mode.decode(), blob.hex(), was)

    def _combine(self, base: Tree, ours: Tree, theirs: Tree) -> str | None:
        merged = dict(ours)
        for name in {name for name, _ in base.items() ^ theirs.items()}:
            if ours.get(name) == base.get(name):
                if name in theirs:
                    merged[name] = theirs[name]
                else:
                    del merged[name]
            # A folder that one side no longer has may have been renamed.
            elif name.endswith(b"/") and name in ours and name in theirs:
                if not (inner := self._combine(*(self._within(side, name) for side in (base, ours, theirs)))):
                    return None
                merged[name] = ours[name][0], bytes.fromhex(inner)
            else:
                return None
        if not merged or any(name + b"/" in merged for name in merged):
            return None
        return self._write(merged)

    def _write(self, tree: Tree) -> str:
        entries = (b"%b %b\0%b" % (mode, name.rstrip(b"/"), id_) for name, (mode, id_) in sorted(tree.items()))
        return self._objects.write("tree", b"".join(entries))

    def _within(self, tree: Tree, name: bytes) -> Tree:
        return self._read(tree[name][1].hex()) if name in tree else {}

    def _read(self, name: str) -> Tree:
        id_, contents = self._objects.tree(name)
        return _parse(contents, len(id_) // 2)


@lru_cache(maxsize=16)
def _parse(contents: bytes, id_size: int) -> Tree:
    entries = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % id_size, contents)
    usual = ((_usual(mode), name, id_) for mode, name, id_ in entries)
    return {name + b"/" * (mode == b"40000"): (mode, id_) for mode, name, id_ in usual}


@lru_cache(maxsize=64)
def _usual(mode: bytes) -> bytes:
    """Old tools wrote modes such as 100664 and 040000, which git reads as the usual ones."""
    bits = int(mode, 8)
    if stat.S_ISREG(bits):
        return b"100755" if bits & stat.S_IXUSR else b"100644"
    return b"%o" % stat.S_IFMT(bits)
