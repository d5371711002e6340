"""Listing the changes between two trees. Importing GitPython is slow, so import this module late.

GitPython reads the trees where it can, because landing a task takes three comparisons and starting git is slow.
"""

from __future__ import annotations

import stat
from collections.abc import Iterator
from functools import lru_cache

from git import Object
from git.index.fun import stat_mode_to_index_mode
from git.objects.fun import tree_entries_from_data

from mdfleet.git.command import Git
from mdfleet.git.object_reader import ObjectReader
from mdfleet.git.trees import ABSENT, Change, TreeEntry

# A tree maps each name to a mode and an id. A folder's name ends in a slash, which makes names sort as in git.
_Tree = dict[str, tuple[int, bytes]]
_MAX_TREE_BYTES = 20_000  # Parsing a larger tree, of some 500 entries, takes longer than starting git.


class TreeDiff:
    """Compares trees by their ids, reading only the folders that differ."""

    def __init__(self, git: Git, objects: ObjectReader) -> None:
        self._git = git
        self._objects = objects
        self.changes = lru_cache(16)(self._changes)  # Several gates ask for the same changes, one after another.
        self._read_tree = lru_cache(64)(self._parse_tree)

    def _changes(self, old: str, new: str) -> list[Change]:
        if len(old) != len(Object.NULL_HEX_SHA):  # GitPython cannot parse the trees of a SHA-256 repository.
            return self._run_diff_tree(old, new)
        try:
            return list(self._compare(self._read_tree(old), self._read_tree(new), folder=""))
        except ValueError:  # A tree is too large, or has a file name that git accepts and GitPython refuses.
            return self._run_diff_tree(old, new)

    def _compare(self, old: _Tree, new: _Tree, folder: str) -> Iterator[Change]:
        differing = {name for name, _ in old.items() ^ new.items()}
        for name in sorted(differing):
            path = folder + name
            if name.endswith("/"):
                yield from self._compare(self._subtree(old, name), self._subtree(new, name), path)
            else:
                entry = _entry(new, name, path)
                yield Change(path, entry.mode, entry.blob, old=_entry(old, name, path))

    def _subtree(self, tree: _Tree, name: str) -> _Tree:
        if name not in tree:
            return {}
        _, tree_id = tree[name]
        return self._read_tree(tree_id.hex())

    def _parse_tree(self, tree_id: str) -> _Tree:
        data = self._objects.read(tree_id)
        if len(data) > _MAX_TREE_BYTES:
            raise ValueError(f"tree {tree_id} is too large to parse")
        tree = {}
        for object_id, mode, name in tree_entries_from_data(data):
            if stat.S_ISDIR(mode):
                tree[f"{name}/"] = (stat.S_IFDIR, object_id)
            else:  # Old tools wrote modes such as 100664, which git reads as one of the usual modes.
                tree[name] = (stat_mode_to_index_mode(mode), object_id)
        return tree

    def _run_diff_tree(self, old: str, new: str) -> list[Change]:
        fields = self._git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new, "--")
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, old_blob, blob, _ = header.removeprefix(":").split()
            changes.append(Change(path, mode, blob, old=TreeEntry(path, old_mode, old_blob)))
        return changes


def _entry(tree: _Tree, name: str, path: str) -> TreeEntry:
    if name not in tree:
        return TreeEntry(path, ABSENT, Object.NULL_HEX_SHA)
    mode, blob = tree[name]
    return TreeEntry(path, f"{mode:o}", blob.hex())
