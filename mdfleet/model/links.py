"""The links to files in a task's text: markdown's, Obsidian's and HTML's.

markdown-it tells which lines are code. It does not tell where in a line a link stands, so a pattern finds that.
"""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from mdfleet.model import markdown

# Not compiled here, as most tasks never need it.
# Repeats are bounded, so that no text takes long. The first three branches skip what only looks like a link.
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


@dataclass(frozen=True)
class Link:
    path: str  # as a file's path: with no escapes, and no `#part`
    kind: str
    start: int  # the range in the text that names the file
    end: int

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


@lru_cache(maxsize=32)  # a task's text is looked at on each of its moves
def find(text: str) -> tuple[Link, ...]:
    """Every link that is neither a URL nor in code."""
    if not any(_matches(text)):
        return ()
    return tuple(_matches(_without_code_blocks(text)))


def names_in(text: str) -> set[str]:
    """The `plain_name` of each file and folder in the links. It is quick, as it does not leave out code blocks."""
    return {plain_name(part) for link in _matches(text) for part in link.path.split("/")}


def plain_name(name: str) -> str:
    """A file's name for comparing: in one case, and with one form of each accent and space."""
    return unicodedata.normalize("NFKC", name).casefold()


def redirect(text: str, places: Mapping[str, str]) -> str:
    """`text` with its links leading to new `places`, which are given by the links' paths."""
    pieces, position = [], 0
    for link in find(text):
        if link.path not in places:
            continue
        place = places[link.path]
        if link.kind == "html":
            written = f'"{place}"'
        elif link.kind == "wiki":
            written = f"{'!' * text.startswith('!', link.start)}[{link.name}]({_destination(place)})"
        else:
            written = _destination(place)
        pieces += [text[position : link.start], written]
        position = link.end
    return "".join([*pieces, text[position:]])


def write(path: str) -> str:
    """A markdown link to a file. A picture is shown in place."""
    name = posixpath.basename(path)
    mark = "!" if re.search(r"\.(?:png|jpe?g|gif|webp|svg)$", name, re.I) else ""
    return f"{mark}[{markdown.escape(name)}]({quote(path, errors='surrogateescape')})"


def _destination(path: str) -> str:
    """Not percent-encoded, so that an agent can open it as it stands."""
    return f"<{path}>" if re.search(r"[\s()]", path) else path


def _matches(text: str) -> Iterator[Link]:
    if "](" not in text and "[[" not in text and "]:" not in text and "<" not in text:
        return
    for found in re.finditer(_LINK, text, _FLAGS):
        kind = next((kind for kind in _KINDS if found[kind]), None)
        if kind is None:
            continue
        if kind == "wiki":
            path = found[kind].rstrip("\\").strip()  # in a table, its `|` is escaped
            start, end = found.span()
        else:
            path = _decoded(found[kind])
            start, end = found.span(kind)
        if path and "\0" not in path and not _URL.match(path):
            yield Link(posixpath.normpath(path), kind, start, end)


def _decoded(typed: str) -> str:
    import html

    if typed[0] in "<\"'“":
        typed = typed[1:-1]
    typed = html.unescape(re.sub(r"\\([()\[\]<>_*&! ])", r"\1", typed.strip()))
    path = re.split("[#?]", typed)[0].replace("\\", "/")
    return unquote(path, errors="surrogateescape")


def _without_code_blocks(text: str) -> str:
    """With spaces in their place, so that all else keeps its position."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    blocks = MarkdownIt("commonmark").disable("inline").parse(text.replace("\r", " "))
    for block in blocks:
        if block.type in ("fence", "code_block") and block.map:
            first, end = block.map
            lines[first:end] = [" " * len(line) for line in lines[first:end]]
    return "\n".join(lines)
