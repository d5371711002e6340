"""Quotes, comments and lists, both in YAML's syntax and in the looser forms that users type.

Every pattern here runs in linear time on any text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter_block

QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'|[“„][^“”„]*+[”“]|‘[^‘’]*+’)"""
BULLET = re.compile(r"\s*+(?:(?:[-*+•–]|\d{1,3}[.)])(?:\s+|$)(?:\[[ xX]\]\s+)?|-(?=[^\W\d]))")

_QUOTED = re.compile(QUOTED, re.S)
_COMMENT = re.compile(r"""\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'|(?<!\S)(?P<hash>#)""")
_LIST_TOKEN = re.compile(rf"(?<![^\s\[,;，、]){QUOTED}|.", re.S)
_YAML_ESCAPE = re.compile(r"\\(?:[\\\"/nt]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})")
_SIMPLE_LIST = re.compile(r"\[[\w ,.-]*+\]", re.ASCII)  # Most lists are like this, and need no slow scan.
_WIKI_LINK = r"\[\[[^\[\]]*+\]\]"


def not_understood(text: str, fix: str) -> BadInput:
    return BadInput(f"“{words.one_line(text, 60)}” is not understood", fix)


def strip_comment(line: str) -> str:
    """Return `line` up to the first `#` that starts a word outside quotes."""
    if "#" in line:
        for token in _COMMENT.finditer(line):
            if token["hash"]:
                return line[: token.start()].strip()
    return line.strip()


def strip_bullet(line: str) -> str:
    bullet = BULLET.match(line)
    return line[bullet.end() :] if bullet else line


def is_quoted(text: str) -> bool:
    return bool(_QUOTED.fullmatch(text))


def unquote(text: str) -> str:
    """Return `text` without the quotes or backticks around it."""
    inner = text[1:-1]
    if re.fullmatch(r"`[^`]+`", text):
        return inner
    if not is_quoted(text):
        return text
    if text[0] not in "\"'":
        return inner
    # Any other backslash belongs to a Windows path or a regular expression: `"\bword"` holds no backspace.
    if text[0] == '"' and "\\" in _YAML_ESCAPE.sub("", text):
        return inner
    try:
        return load_scalar(text, [])
    except BadInput:
        return inner


def load_scalar(first: str, rest: Sequence[str]) -> str:
    """Read one quoted or block scalar as YAML."""
    source = "\n".join([f"value: {first}", *rest])
    return str(frontmatter_block.load_yaml(source)["value"])


def is_bracketed(text: str) -> bool:
    """Whether `text` is one `[...]`, unlike `[ab]*.py`, `[a](a.md)` and the wiki link `[[a]]`."""
    if not text.startswith("[") or re.fullmatch(_WIKI_LINK, text):
        return False
    if _SIMPLE_LIST.fullmatch(text):
        return True
    depth = 0
    for token in _LIST_TOKEN.finditer(text):
        if token[0] == "[":
            depth += 1
        elif token[0] == "]":
            depth -= 1
        if depth == 0:
            return token.end() == len(text)
    return False


def split_list(text: str, separators: str = ",;，、\n") -> list[str]:
    """Return the items of `[a, b]` or `a, b`, still in their quotes."""
    if "," in separators and _SIMPLE_LIST.fullmatch(text):
        return [item.strip() for item in text[1:-1].split(",") if item.strip()]
    if is_bracketed(text):
        text = text[1:-1]

    items: list[str] = []
    for item in _split_outside_brackets(text, separators):
        if not item:
            continue
        if item[0] in '"“„' and not _QUOTED.match(item):
            raise BadInput("the list has a quote that is not closed", 'Write it like ["first", "second"].')
        if re.fullmatch(rf"(?:{_WIKI_LINK}\s*+)++", item):
            items += re.findall(_WIKI_LINK, item)
        else:
            items.append(item)
    return items


def _split_outside_brackets(text: str, separators: str) -> list[str]:
    """A separator within quotes, brackets or braces is part of its item."""
    items: list[list[str]] = [[]]
    depth = 0
    for token in _LIST_TOKEN.findall(text):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}") and depth > 0:
            depth -= 1
        if token in separators and depth == 0:
            items.append([])
        else:
            items[-1].append(token)
    if depth > 0:
        raise BadInput("the list has a bracket that is not closed", "Write it like [first, second].")
    return ["".join(tokens).strip() for tokens in items]
