"""Merging a file in which both sides only added lines at the same place, as in a changelog."""

from __future__ import annotations

import re
import tempfile
from itertools import takewhile
from pathlib import Path

from mdfleet.git.command import Git

_MARKER_SIZE = 61  # long enough that no line of the file passes for a marker
_MOST_CONFLICTS = 127  # `merge-file` exits with their number, or with more than this if it cannot merge at all
_CONFLICT = re.compile(
    rb"(?ms)^<{%(n)d} [^\n]*\n(.*?)^\|{%(n)d} [^\n]*\n(.*?)^={%(n)d}\r?\n(.*?)^>{%(n)d} [^\n]*\n" % {b"n": _MARKER_SIZE}
)


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The file with our lines and then theirs. None if the two changed or deleted the same line, or it is no text."""
    with tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        folder = Path(scratch)
        for name, contents in {"base": base, "ours": ours, "theirs": theirs}.items():
            (folder / name).write_bytes(_terminated(contents))
        result = Git(folder).attempt("merge-file", "--diff3", f"--marker-size={_MARKER_SIZE}", "ours", "base", "theirs")
        merged = (folder / "ours").read_bytes()
    if result.code > _MOST_CONFLICTS:
        return None
    if any(replaced for _, replaced, _ in _CONFLICT.findall(merged)):
        return None
    return _CONFLICT.sub(rb"\1\3", merged)


def common_start(ours: bytes, theirs: bytes) -> bytes:
    """The lines that two files begin with, which stand in for the base of a file that both sides created."""
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    return b"".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _terminated(contents: bytes) -> bytes:
    """Without a final line end, adding a line would also count as changing the last one."""
    if not contents or contents.endswith(b"\n"):
        return contents
    return contents + (b"\r\n" if b"\r\n" in contents else b"\n")
