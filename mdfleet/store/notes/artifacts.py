"""What the files in `notes/` are: whose each one is, and its gist."""

from __future__ import annotations

import contextlib
import re
from itertools import filterfalse
from pathlib import Path

from mdfleet import words
from mdfleet.model import names
from mdfleet.system import files

FRONT_PAGE = "notes/index.md"
PAGES = "notes/~index"  # no task's id starts with ~, so this is never a task's folder
GIST = 160

_FRONTMATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.S)
_NOT_PROSE = re.compile(r"\s*(?:#|```|~~~|<!--|!\[|\||[-=*_\s]*$)")
_FENCED = re.compile(r"^(`{3,}+)[^\n]*\n(.*?)(?:^\1|\Z)", re.S | re.M)
_OPENING = 8192


def is_page(path: str) -> bool:
    """Whether a path within the queue belongs to the index."""
    return path == FRONT_PAGE or path.startswith(f"{PAGES}/")


def is_artifact(path: str) -> bool:
    """Whether it is for reading, unlike the records that mdfleet and the workflows keep for themselves."""
    own = is_page(path) or path.endswith(".json") or "/." in path
    return path.startswith("notes/") and not own and words.printable(path) == path


def task_of(path: str) -> str | None:
    """The task in whose folder of notes a path lies."""
    top, *rest = path.split("/")
    return names.task_id(f"{rest[0]}.md") if top == "notes" and len(rest) > 1 else None


def lane_of(path: str) -> str | None:
    """The lane whose memory this is."""
    found = re.fullmatch(r"notes/lane-([^/]+)\.md", path)
    return found[1] if found else None


def read(path: Path, limit: int) -> str:
    """Nothing, if it is not a plain file that can be read. A link may lead out of the queue."""
    with contextlib.suppress(OSError):
        if not path.is_symlink():
            return files.read_whole(path, limit)[0].decode("utf-8-sig", errors="replace")
    return ""


def body(text: str) -> str:
    return _FRONTMATTER.sub("", text, count=1)


def gist(path: Path) -> str:
    """One line on what a file holds."""
    text, kind = read(path, _OPENING), path.suffix.lower()
    if kind in (".tsv", ".csv"):
        columns = re.split("[\t,]", text.partition("\n")[0])
        return words.one_line(f"A table of {', '.join(columns)}", GIST)
    if kind in (".svg", ".png", ".jpg", ".jpeg"):
        return "A picture"
    return "Not text" if "\0" in text else first_line(body(text)) or "Empty"


def first_line(text: str) -> str:
    """The first line of prose. Failing that, the last of a command's output, or a heading."""
    outside = [line for line in _FENCED.sub("", text).split("\n") if line.strip()]
    inside = [line for _, block in _FENCED.findall(text) for line in block.split("\n") if line.strip()]
    line = next(iter([*filterfalse(_NOT_PROSE.match, outside), *inside[-1:], *outside]), "")
    return words.one_line(re.sub(r"^\s*(?:(?:#+|[-*>])\s+)+", "", line), GIST)
