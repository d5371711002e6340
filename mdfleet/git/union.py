"""Merging a file in which both sides only added lines at the same place, as in a changelog."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from mdfleet.git.command import Git

_MARKER_SIZE = 61  # The markers are so long that no line of the file is mistaken for a marker.
_MAX_CONFLICTS = 127  # `git merge-file` exits with the number of conflicts, or with a higher code if it fails.
_CONFLICT_PATTERN = rb"""(?msx)
    ^<{%(size)d}[ ][^\n]*\n (?P<ours>.*?)
    ^\|{%(size)d}[ ][^\n]*\n (?P<base>.*?)
    ^={%(size)d}\r?\n (?P<theirs>.*?)
    ^>{%(size)d}[ ][^\n]*\n
"""
_CONFLICT = re.compile(_CONFLICT_PATTERN % {b"size": _MARKER_SIZE})


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Return the file with our added lines and then theirs.

    Return None if both sides changed or deleted the same line, or if the file is not text.
    """
    with tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        folder = Path(scratch)
        for name, contents in {"base": base, "ours": ours, "theirs": theirs}.items():
            (folder / name).write_bytes(_with_final_newline(contents))
        result = Git(folder).attempt("merge-file", "--diff3", f"--marker-size={_MARKER_SIZE}", "ours", "base", "theirs")
        merged = (folder / "ours").read_bytes()
    if result.code > _MAX_CONFLICTS:
        return None
    if any(conflict["base"] for conflict in _CONFLICT.finditer(merged)):
        return None
    return _CONFLICT.sub(rb"\g<ours>\g<theirs>", merged)


def common_start(ours: bytes, theirs: bytes) -> bytes:
    """Return the lines that both files begin with. They serve as the base of a file that both sides created."""
    common = []
    for our_line, their_line in zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False):
        if our_line != their_line:
            break
        common.append(our_line)
    return b"".join(common)


def _with_final_newline(contents: bytes) -> bytes:
    """Without a final newline, adding a line would also count as changing the last line."""
    if not contents or contents.endswith(b"\n"):
        return contents
    if b"\r\n" in contents:
        return contents + b"\r\n"
    return contents + b"\n"
