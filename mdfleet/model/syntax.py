"""Quotes, comments and lists, in YAML's spelling and in the looser ones that people type.

Every pattern here takes time in proportion to the text, whatever it holds.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from mdfleet import words
from mdfleet.errors import BadInput

QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'|[“„][^“”„]*+[”“]|‘[^‘’]*+’)"""
BULLET = re.compile(r"\s*+(?:(?:[-*+•–]|\d{1,3}[.)])(?:\s+|$)(?:\[[ xX]\]\s+)?|-(?=[^\W\d]))")

_QUOTED = re.compile(QUOTED, re.S)
_COMMENT = re.compile(r"""\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'|(?<!\S)(#)""")
_LIST_TOKEN = re.compile(rf"(?<![^\s\[,;，、]){QUOTED}|.", re.S)
_ESCAPE = re.compile(r"\\(?:[\\\"/nt]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})")
_SIMPLE_LIST = re.compile(r"\[[\w ,.-]*+\]", re.ASCII)  # the usual kind, which needs no look at each character
_WIKI_LINK = r"\[\[[^\[\]]*+\]\]"


def uncomment(line: str) -> str:
    """`line` up to the first `#` that starts a word outside quotes."""
    if "#" not in line:
        return line.strip()
    end = next((found.start() for found in _COMMENT.finditer(line) if found[1]), None)
    return line[:end].strip()


def is_quoted(text: str) -> bool:
    return bool(_QUOTED.fullmatch(text))


def unquote(text: str) -> str:
    """`text` without the quotes or backticks around it."""
    if not is_quoted(text):
        return text[1:-1] if re.fullmatch(r"`[^`]+`", text) else text
    # Any other backslash belongs to a Windows path or a regular expression: `"\bword"` holds no backspace.
    if text[0] not in "\"'" or (text[0] == '"' and "\\" in _ESCAPE.sub("", text)):
        return text[1:-1]
    try:
        return scalar(text, [])
    except BadInput:
        return text[1:-1]


def scalar(first: str, rest: Sequence[str]) -> str:
    """One quoted or block scalar. The base loader makes no numbers or booleans: `010` and `no` stay as typed."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        return str(yaml.load("\n".join([f"value: {first}", *rest]), loader)["value"])
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"not valid YAML: {words.one_line(str(error))}", "Indent all its lines alike.") from None


def is_bracketed(text: str) -> bool:
    """Whether `text` is one `[...]`, unlike `[ab]*.py`, `[a](a.md)` and the wiki link `[[a]]`."""
    if not text.startswith("[") or re.fullmatch(_WIKI_LINK, text):
        return False
    if _SIMPLE_LIST.fullmatch(text):
        return True
    depth = 0
    for token in _LIST_TOKEN.finditer(text):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if not depth:
            return token.end() == len(text)
    return False


def split(text: str, separators: str = ",;，、\n") -> list[str]:
    """The items of `[a, b]` or `a, b`, still in their quotes. Commas within brackets or braces belong to an item."""
    if "," in separators and _SIMPLE_LIST.fullmatch(text):
        return [item for typed in text[1:-1].split(",") if (item := typed.strip())]
    items: list[list[str]] = [[]]
    depth = 0
    for token in _LIST_TOKEN.findall(text[1:-1] if is_bracketed(text) else text):
        depth = max(0, depth + (token in ("[", "{")) - (token in ("]", "}")))
        if token in separators and not depth:
            items.append([])
        else:
            items[-1].append(token)
    if depth:
        raise BadInput("the list has a bracket that is not closed", "Write it like [first, second].")
    found: list[str] = []
    for item in filter(None, ("".join(tokens).strip() for tokens in items)):
        if item[0] in '"“„' and not _QUOTED.match(item):
            raise BadInput("the list has a quote that is not closed", 'Write it like ["first", "second"].')
        found += re.findall(_WIKI_LINK, item) if re.fullmatch(rf"(?:{_WIKI_LINK}\s*+)++", item) else [item]
    return found
