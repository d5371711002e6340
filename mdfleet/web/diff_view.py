"""Prepares a diff for a page: the list of all its files, and as many of their lines as a page can hold."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mdfleet import words
from mdfleet.api.diffs import describe_file
from mdfleet.git import trees
from mdfleet.git.commit_stats import FileStat
from mdfleet.git.diff import Diff
from mdfleet.store.view import Json
from mdfleet.system import files

_ROWS_ON_A_PAGE = 3000
_FILES_ON_A_PAGE = 100
_LONGEST_ROW = 1000  # A longer line goes on in further rows.
_HUNK_STARTS = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_ROW_KINDS = {"+": "added", "-": "removed", "\\": "remark"}
_MODE_NAMES = {
    trees.REGULAR: "plain file",
    trees.EXECUTABLE: "executable",
    trees.SYMLINK: "symbolic link",
    trees.GITLINK: "submodule",
}


class Row(NamedTuple):
    kind: str  # its CSS class
    number: int | None  # the line's number in the new file or, if it was removed, in the old one
    text: str


@dataclass(frozen=True)
class ListedFile:
    key: str  # It names the file in a URL, which not every path could.
    name: str
    remarks: list[str]
    added: int | None
    removed: int | None


def summary(diff: Diff | None) -> Json | None:
    """List every file, with the totals. The result is None if no file has changed."""
    if diff is None or not diff.files():
        return None
    listed = [_listed(file) for file in diff.files()]
    added = sum(file.added or 0 for file in listed)
    removed = sum(file.removed or 0 for file in listed)
    return {"files": listed, "added": added, "removed": removed}


def page(diff: Diff | None, file_key: str | None, number: int) -> Json | None:
    """The summary, with the rows of the files that fit. With a `file_key`, it has one page of that file's rows."""
    listing = summary(diff)
    if diff is None or listing is None:
        return None
    chosen = [file for file in diff.files() if _key(file) == file_key]
    if not chosen:
        return listing | {"rows": _rows_that_fit(diff), "chosen": None}

    [file] = chosen
    rows = list(_rows(diff.hunks(chosen)[file.change.path]))
    starts = range(0, len(rows) or 1, _ROWS_ON_A_PAGE)
    number = min(number, len(starts))
    start = starts[number - 1]
    shown = {file_key: rows[start : start + _ROWS_ON_A_PAGE]}
    return listing | {"rows": shown, "chosen": file_key, "page": number, "pages": len(starts)}


def _rows_that_fit(diff: Diff) -> dict[str, list[Row]]:
    """Each file is shown whole or not at all. Its line count rules a large one out before git is asked for it."""
    candidates: list[FileStat] = []
    room = _ROWS_ON_A_PAGE
    for file in diff.files():
        if file.lines <= room and len(candidates) < _FILES_ON_A_PAGE:
            candidates.append(file)
            room -= file.lines

    hunks = diff.hunks(candidates)
    fitting = {}
    room = _ROWS_ON_A_PAGE
    for file in candidates:
        if file.change.path not in hunks:  # Among fewer files, git has paired a rename differently.
            continue
        rows = list(_rows(hunks[file.change.path]))
        if len(rows) <= room:
            fitting[_key(file)] = rows
            room -= len(rows)
    return fitting


def _rows(hunks: Sequence[str]) -> Iterator[Row]:
    for hunk in hunks:
        header, *lines = hunk.removesuffix("\n").split("\n")
        starts = _HUNK_STARTS.match(header)
        assert starts
        old_number, new_number = map(int, starts.groups())
        yield Row("hunk", None, words.escaped(header))
        for line in lines:
            kind = _ROW_KINDS.get(line[:1], "kept")
            number = {"removed": old_number, "remark": None}.get(kind, new_number)
            yield from _rows_of_line(kind, number, words.escaped(line))
            if kind in ("removed", "kept"):
                old_number += 1
            if kind in ("added", "kept"):
                new_number += 1


def _rows_of_line(kind: str, number: int | None, line: str) -> Iterator[Row]:
    yield Row(kind, number, line[:_LONGEST_ROW])
    for start in range(_LONGEST_ROW, len(line), _LONGEST_ROW):
        yield Row(kind, None, line[start : start + _LONGEST_ROW])


def _key(file: FileStat) -> str:
    return files.digest(os.fsencode(file.change.path))[:12]


def _listed(file: FileStat) -> ListedFile:
    changed = describe_file(file)
    remarks = []
    if changed.old_path:
        remarks.append(f"renamed from {words.escaped(changed.old_path)}")
    elif changed.status != "modified":
        remarks.append(changed.status)
    if changed.mode and changed.old_mode and changed.mode != changed.old_mode:
        remarks.append(f"{_MODE_NAMES[changed.old_mode]} → {_MODE_NAMES[changed.mode]}")
    elif changed.mode and changed.mode != trees.REGULAR:
        remarks.append(_MODE_NAMES[changed.mode])
    return ListedFile(_key(file), words.escaped(changed.path), remarks, changed.added, changed.removed)
