"""Links to files in a task's text, in markdown, Obsidian or HTML syntax.

markdown-it finds the code blocks. It does not report a link's position within a line, so a pattern finds the links.
"""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from mdfleet.model import markdown

# The pattern is not compiled on import, because most tasks have no links. Its repeats are bounded, so that it is fast
# on any text. The first three branches skip escapes, comments and inline code, which can look like links.
_LINK = r"""
      \\[^\n]
    | <!--.*?(?:-->|\Z)
    | (?P<ticks>`++)(?:(?:(?!\n\n).){1,1000}?(?<!`)(?P=ticks)(?!`))?
    | !?\[\[(?P<wiki>[^\[\]\n|\#]{1,300}+)[^\[\]\n]{0,300}+\]\](?!\()
    | \]\(\s{0,20}+(?P<inline><[^<>\n]{1,500}+>|(?:\\[()]|[^()\n\\]|\\(?![()])|\([^()\n]{0,100}+\)){1,500}?)
      (?:\s{1,20}+(?:["“][^\n"”]{0,300}+["”]|'[^\n']{0,300}+'))?\s{0,20}+\)
    | ^[ >]{0,20}+\[[^\[\]\n^]{1,300}+\]:\s{0,20}+(?P<reference><[^<>\n]{1,500}+>|\S{1,500}+)
    | <(?:img|a|video|audio|source)\b[^<>]{0,500}?\s(?:src|href)\ ?=\ ?
      (?P<html>["“][^\n"”]{1,500}+["”]|'[^\n']{1,500}+'|[^\s<>]{1,500}+)
"""
_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE
_KINDS = ("wiki", "inline", "reference", "html")
_URL = re.compile(r"[a-z][a-z\d+.-]*:|//", re.I)


class Link(NamedTuple):
    """A link to a file. `start` and `end` are the range of the text that names the file."""

    path: str  # without escapes or a `#fragment`
    kind: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


@lru_cache(maxsize=32)  # A task's links are looked up each time that the task moves.
def find(text: str) -> tuple[Link, ...]:
    """Return every link that is neither a URL nor in code."""
    if not any(_scan(text)):
        return ()
    return tuple(_scan(_blank_code_blocks(text)))


def names_in(text: str) -> set[str]:
    """Return the comparable name of each file and folder in the links. For speed, code blocks are not left out."""
    names: set[str] = set()
    for link in _scan(text):
        names.update(map(comparable_name, link.path.split("/")))
    return names


def comparable_name(name: str) -> str:
    """Normalize a file name for comparison, ignoring case and the form of accents and spaces."""
    return unicodedata.normalize("NFKC", name).casefold()


def redirect(text: str, new_paths: Mapping[str, str]) -> str:
    """Rewrite the links whose paths are keys of `new_paths`."""
    pieces = []
    position = 0
    for link in find(text):
        if link.path not in new_paths:
            continue
        new_path = new_paths[link.path]
        if link.kind == "html":
            replacement = f'"{new_path}"'
        elif link.kind == "wiki":
            replacement = f"[{link.name}]({_format_destination(new_path)})"
            if text[link.start] == "!":
                replacement = f"!{replacement}"
        else:
            replacement = _format_destination(new_path)
        pieces += [text[position : link.start], replacement]
        position = link.end
    return "".join([*pieces, text[position:]])


def format_link(path: str) -> str:
    """Write a markdown link to a file. An image is embedded."""
    name = posixpath.basename(path)
    link = f"[{markdown.escape(name)}]({quote(path, errors='surrogateescape')})"
    if re.search(r"\.(?:png|jpe?g|gif|webp|svg)$", name, re.I):
        return f"!{link}"
    return link


def _format_destination(path: str) -> str:
    """The path is not percent-encoded, so that an agent can open it as it is written."""
    return f"<{path}>" if re.search(r"[\s()]", path) else path


def _scan(text: str) -> Iterator[Link]:
    if "](" not in text and "[[" not in text and "]:" not in text and "<" not in text:
        return
    for match in re.finditer(_LINK, text, _FLAGS):
        kind = match.lastgroup
        if kind not in _KINDS:
            continue
        if kind == "wiki":
            path = match[kind].rstrip("\\").strip()  # In a table, the `|` after the path is escaped.
            start, end = match.span()
        else:
            path = _decode_destination(match[kind])
            start, end = match.span(kind)
        if path and "\0" not in path and not _URL.match(path):
            yield Link(posixpath.normpath(path), kind, start, end)


def _decode_destination(destination: str) -> str:
    import html

    if destination[0] in "<\"'“":
        destination = destination[1:-1]
    unescaped = html.unescape(re.sub(r"\\([()\[\]<>_*&! ])", r"\1", destination.strip()))
    path = re.split("[#?]", unescaped)[0].replace("\\", "/")
    return unquote(path, errors="surrogateescape")


def _blank_code_blocks(text: str) -> str:
    """Replace code blocks with spaces, so that all other text keeps its position."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    blocks = MarkdownIt("commonmark").disable("inline").parse(text.replace("\r", " "))
    for block in blocks:
        if block.type in ("fence", "code_block") and block.map:
            first, end = block.map
            lines[first:end] = [" " * len(line) for line in lines[first:end]]
    return "\n".join(lines)
