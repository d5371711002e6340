"""Classifies the files in `notes/` by their paths, and summarises each in one line."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet import words
from mdfleet.model import frontmatter_block, names
from mdfleet.system import files

FRONT_PAGE = "notes/index.md"
PAGES_FOLDER = "notes/~index"  # No task's id starts with ~, so this is never a task's folder.
SUMMARY_LENGTH = 160

_NOT_PROSE = re.compile(r"\s*(?:#|```|~~~|<!--|!\[|\||[-=*_\s]*$)")
_CODE_BLOCK = re.compile(r"^(`{3,}+)[^\n]*\n(.*?)(?:^\1|\Z)", re.S | re.M)
_LINE_MARKERS = re.compile(r"^\s*(?:(?:#+|[-*>])\s+)+")  # of a heading, a list item or a quotation
_BYTES_TO_SUMMARISE = 8192


def is_page(path: str) -> bool:
    """Whether a path within the queue is a page of the index."""
    return path == FRONT_PAGE or path.startswith(f"{PAGES_FOLDER}/")


def is_artifact(path: str) -> bool:
    """Whether a path is a note for people to read, and not a file that mdfleet or a workflow keeps for itself."""
    is_internal = is_page(path) or path.endswith(".json") or "/." in path
    return path.startswith("notes/") and not is_internal and words.printable(path) == path


def task_of(path: str) -> str | None:
    """The id of the task in whose folder of notes a path lies."""
    parts = path.split("/")
    if parts[0] == "notes" and len(parts) > 2:
        return names.task_id(f"{parts[1]}.md")
    return None


def lane_of(path: str) -> str | None:
    """The name of the lane, if the path is a lane's memory."""
    match = re.fullmatch(r"notes/lane-([^/]+)\.md", path)
    return match[1] if match else None


def read(path: Path, limit: int) -> str:
    """Up to `limit` bytes of text. Empty for an unreadable file, and for a link, which may lead out of the queue."""
    try:
        if path.is_symlink():
            return ""
        data = files.read_up_to(path, limit)[0]
    except OSError:
        return ""
    return data.decode("utf-8-sig", errors="replace")


def summarise_file(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".svg", ".png", ".jpg", ".jpeg"):
        return "A picture"
    text = read(path, _BYTES_TO_SUMMARISE)
    if suffix in (".tsv", ".csv"):
        columns = re.split("[\t,]", text.partition("\n")[0])
        return words.one_line(f"A table of {', '.join(columns)}", SUMMARY_LENGTH)
    if "\0" in text:
        return "Not text"
    return summarise_text(frontmatter_block.strip(text)) or "Empty"


def summarise_text(text: str) -> str:
    """The first line of prose. If there is none, the last line of a command's output, or else a heading."""
    lines = _non_blank_lines(_CODE_BLOCK.sub("", text))
    prose = [line for line in lines if not _NOT_PROSE.match(line)]
    code = _non_blank_lines("\n".join(block[2] for block in _CODE_BLOCK.finditer(text)))
    candidates = prose or code[-1:] or lines
    if not candidates:
        return ""
    return words.one_line(_LINE_MARKERS.sub("", candidates[0]), SUMMARY_LENGTH)


def _non_blank_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]
