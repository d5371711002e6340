"""Splitting frontmatter from a document, and loading YAML. All calls to python-frontmatter are here.

The library is imported late, because it imports PyYAML and many tasks have no frontmatter.
"""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any, NamedTuple

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import markdown
from mdfleet.model.document import visible_text

_DASHES = "[-–—]{2,}|[–—]"  # Word processors turn --- into longer dashes.
DELIMITER = re.compile(rf"\s*(?:{_DASHES})\s*")


class RawBlock(NamedTuple):
    """The lines under an opening `---`. `start` and `close` are the delimiters' line indexes in the document."""

    lines: list[str]
    start: int
    close: int | None  # None if there is no closing delimiter


def find(lines: list[str]) -> RawBlock | None:
    """Return the block at the top of a document, or None if the document does not open with a delimiter."""
    start = first_nonblank(lines)
    if start is None:
        return None
    opening = visible_text(lines[start])
    if not DELIMITER.fullmatch(opening):
        return None

    from frontmatter.default_handlers import YAMLHandler

    # A delimiter that is indented well beyond the opening one is part of a value.
    margin = indent_of(opening) + 1
    boundary = re.compile(rf"^[^\S\n]{{0,{margin}}}(?:{_DASHES}|\.\.\.)[^\S\n]*$", re.M)
    text = visible_text("\n".join(lines[start:]))
    try:
        inside, _ = YAMLHandler(fm_boundary=boundary).split(text)
    except ValueError:
        return RawBlock(_before_sections(text.split("\n")[1:]), start, close=None)

    enclosed = inside.split("\n")[1:-1]
    own_lines = _before_sections(enclosed)
    if own_lines != enclosed:
        return RawBlock(own_lines, start, close=None)
    return RawBlock(enclosed, start, close=start + len(enclosed) + 1)


def _before_sections(lines: list[str]) -> list[str]:
    """A section that mdfleet has appended is never frontmatter, even if there is a `---` in it."""
    return list(takewhile(lambda line: not markdown.opens_section(line), lines))


def split(text: str) -> tuple[str, str]:
    """Return the frontmatter of any markdown document, without its delimiters, and the body. No key is checked."""
    lines = text.split("\n")
    block = find(lines)
    if block is None or block.close is None:
        return "", text
    return "\n".join(block.lines), "\n".join(lines[block.close + 1 :])


def strip(text: str) -> str:
    """Return a markdown document without its frontmatter."""
    _, body = split(text)
    return body


def load_yaml(source: str) -> Any:
    """Load strict YAML. Every scalar is a string, so `010` and `no` stay as they were typed."""
    import yaml
    from frontmatter.default_handlers import YAMLHandler

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        return YAMLHandler().load(source, Loader=loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"not valid YAML: {words.one_line(str(error))}", "Indent all its lines alike.") from None


def first_nonblank(lines: list[str]) -> int | None:
    for index, line in enumerate(lines):
        if visible_text(line).strip():
            return index
    return None


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
