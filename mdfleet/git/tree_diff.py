"""Comparing trees, and merging those whose changes lie apart.

Trees are read here where they can be, since starting git is slow and each landing takes several such steps.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.git import loose
from mdfleet.git.command import Git
from mdfleet.git.trees import ABSENT, EXECUTABLE, REGULAR, Change, TreeEntry

if TYPE_CHECKING:
    from mdfleet.git.object_reader import ObjectReader

# A tree maps each name to a mode and an id. A folder's name ends in a slash, which makes names sort as in git.
_Tree = dict[bytes, tuple[bytes, bytes]]
_FOLDER_MODES = (b"40000", b"040000")  # Old tools wrote the second.
_MAX_TREE_BYTES = 100_000  # Parsing a larger tree, of some 2,500 entries, takes longer than starting git.


class NeedsGit(Exception):
    """A tree is too large to read here, or two changes are too close to be merged here."""


class TreeDiff:
    """Works on trees by their ids, reading only the folders that differ."""

    def __init__(self, git: Git, objects: ObjectReader) -> None:
        self._git = git
        self._objects = objects
        self.changes = lru_cache(16)(self._changes)  # Several gates ask for the same changes, one after another.
        self._read_tree = lru_cache(64)(self._parse_tree)

    def merge_apart(self, common_dir: Path, base: str, ours: str, theirs: str) -> str:
        """Write the merge of two trees that changed different files. A file or folder that both touched needs git."""
        base_tree = self._read_tree(base)
        their_tree = self._read_tree(theirs)
        merged = dict(self._read_tree(ours))
        for name in _differing(base_tree, their_tree):
            if merged.get(name) == base_tree.get(name):
                merged.pop(name, None)
                if name in their_tree:
                    merged[name] = their_tree[name]
            elif name.endswith(b"/") and name in base_tree and name in merged and name in their_tree:
                folders = [tree[name][1].hex() for tree in (base_tree, merged, their_tree)]
                merged[name] = (_FOLDER_MODES[0], bytes.fromhex(self.merge_apart(common_dir, *folders)))
            else:
                raise NeedsGit
        if not merged or any(name + b"/" in merged for name in merged):
            raise NeedsGit  # The folder is gone, or a file and a folder have one name.
        entries = [b"%b %b\0%b" % (mode, name.rstrip(b"/"), raw_id) for name, (mode, raw_id) in sorted(merged.items())]
        return loose.write_object(common_dir, "tree", b"".join(entries), base)

    def _changes(self, old: str, new: str) -> list[Change]:
        try:
            return list(self._compare(self._read_tree(old), self._read_tree(new), "", no_id="0" * len(old)))
        except NeedsGit:
            return self._run_diff_tree(old, new)

    def _compare(self, old: _Tree, new: _Tree, folder: str, no_id: str) -> Iterator[Change]:
        for name in _differing(old, new):
            path = folder + os.fsdecode(name)
            if name.endswith(b"/"):
                yield from self._compare(self._subtree(old, name), self._subtree(new, name), path, no_id)
                continue
            old_entry = _entry(old, name, path, no_id)
            new_entry = _entry(new, name, path, no_id)
            if old_entry != new_entry:
                yield Change(path, new_entry.mode, new_entry.blob, old=old_entry)

    def _subtree(self, tree: _Tree, name: bytes) -> _Tree:
        if name not in tree:
            return {}
        _, tree_id = tree[name]
        return self._read_tree(tree_id.hex())

    def _parse_tree(self, tree_id: str) -> _Tree:
        data = self._objects.read(tree_id)
        if len(data) > _MAX_TREE_BYTES:
            raise NeedsGit
        tree = {}
        for mode, name, raw_id in re.findall(rb"(?s)(\d+) ([^\0]*)\0(.{%d})" % (len(tree_id) // 2), data):
            if mode in _FOLDER_MODES:
                tree[name + b"/"] = (_FOLDER_MODES[0], raw_id)
            else:
                tree[name] = (mode, raw_id)
        return tree

    def _run_diff_tree(self, old: str, new: str) -> list[Change]:
        fields = self._git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, old_blob, blob, _ = header.removeprefix(":").split()
            changes.append(Change(path, mode, blob, old=TreeEntry(path, old_mode, old_blob)))
        return changes


def _differing(old: _Tree, new: _Tree) -> list[bytes]:
    return sorted({name for name, _ in old.items() ^ new.items()})


def _entry(tree: _Tree, name: bytes, path: str, no_id: str) -> TreeEntry:
    if name not in tree:
        return TreeEntry(path, ABSENT, no_id)
    mode, blob = tree[name]
    bits = int(mode, 8)
    if not stat.S_ISREG(bits):
        return TreeEntry(path, mode.decode(), blob.hex())
    # Old tools wrote modes such as 100664, which git reads as one of the usual modes.
    return TreeEntry(path, EXECUTABLE if bits & stat.S_IXUSR else REGULAR, blob.hex())
