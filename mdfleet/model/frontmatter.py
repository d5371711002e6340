"""Frontmatter, read as people type it.

Strict YAML rejects `title: Fix: this` and `paths: [*.py]`, and silently cuts `title: Fix #12`. So the block is split
into one entry per key, and only the keys that mdfleet knows have their values read, each as its own kind.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import markdown, syntax
from mdfleet.model.values import Raw, plain

MAX_BYTES = 64 * 1024
WATCHED = "watched"  # among the values read: the entries of the schema's watched keys

_RULE = re.compile(r"\s*(?:[-–—]{2,}|[–—])\s*")
_KEY = re.compile(r"""["'“‘]?([^\s:#"'“‘\-\[{][^:]{0,80}?)["'”’]? *[:：](.*)""")
_ANCHOR = re.compile(r"(?:[:\-\[,]) *&([\w-]+)")
_ALIAS = re.compile(r"(?:[:\-\[,]) *\*([\w-]+) *(?=$|[,\]}#])", re.M)
# Ordinary words that happen to be a slip of the finger from one of our keys.
_NOT_TYPOS = {"attempted", "kinds", "lean", "metrics", "mode", "parents", "patent", "pats", "reverse", "tile"}


@dataclass
class Entry:
    """One key with its value. `start` and `end` are the range of its lines in the file, counted from 0."""

    key: str
    start: int
    end: int
    value: Raw


@dataclass(frozen=True)
class Schema:
    """The keys of one kind of file, each with the function that reads its value."""

    readers: Mapping[str, Callable[[Raw], Any]]
    aliases: Mapping[str, str] = field(default_factory=dict)
    watched: Container[str] = ()  # other keys, squashed, that the caller wants to see

    def name(self, key: str) -> str | None:
        """Our name for a key, however it is spelled: `Depends-On`, `dependsOn`, `depends on`."""
        return self._spellings.get(squash(key))

    def near(self, key: str) -> str | None:
        """The key of which `key` looks like a misspelling."""
        typed = squash(key)
        if typed in _NOT_TYPOS:
            return None
        return next((name for name in self.readers if _is_slip(typed, squash(name))), None)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {**self.aliases, **{squash(name): name for name in self.readers}}


def _is_slip(typed: str, meant: str) -> bool:
    """The shorter a key, the more ordinary words lie near it (`lane`, `line`), so the fewer slips count."""
    if abs(len(typed) - len(meant)) > 2:
        return False
    if len(meant) >= 8:
        return _distance(typed, meant) <= 2
    swapped = sorted(typed) == sorted(meant)
    stutter = re.sub(r"(.)\1|s$", r"\1", typed) == meant.removesuffix("s")
    likely = len(meant) >= 6 or swapped or stutter or (len(meant) == 5 and len(typed) == 4)
    return likely and _distance(typed, meant) == 1


def _distance(a: str, b: str) -> int:
    """The fewest letters to add, drop, change or swap with a neighbour; 3 stands for any more."""

    def within(a: str, b: str, slips: int) -> bool:
        while a and a[:1] == b[:1]:
            a, b = a[1:], b[1:]
        ways = [(a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1:2] + a[:1] + a[2:], b)]
        return a == b or (slips > 0 and any(within(*way, slips - 1) for way in ways))

    return next((slips for slips in range(3) if within(a, b, slips)), 3)


@dataclass(frozen=True)
class Header:
    """Where the frontmatter is: `close` is the index of its last line."""

    entries: list[Entry]
    close: int


def read(text: str, schema: Schema) -> tuple[dict[str, Any], dict[str, int], str]:
    """The values of the known keys, the line of each, and the text after the frontmatter."""
    handler: Any = _Handler(text, schema)
    if handler.header is None:
        return {}, {}, text.strip("\n")
    import frontmatter  # late, since it brings YAML with it

    values, _ = frontmatter.parse(text, handler=handler)  # its body is stripped, which makes indented code a heading
    return values, handler.lines, handler.split(text)[1].strip("\n")


class _Handler:
    """python-frontmatter's handler for one text. It keeps the text itself, since `parse` strips blank lines."""

    def __init__(self, text: str, schema: Schema) -> None:
        self.source = text.split("\n")
        self.schema = schema
        self.header = locate(self.source, schema)
        self.lines: dict[str, int] = {}

    def split(self, text: str) -> tuple[str, str]:
        end = self.header.close + 1 if self.header else 0
        return "\n".join(self.source[:end]), "\n".join(self.source[end:])

    def load(self, fm: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for entry in self.header.entries if self.header else []:
            line = entry.start + 1
            name = self.schema.name(entry.key)
            if name is None:
                if meant := self.schema.near(entry.key):
                    fix = f"Did you mean {meant}? If the key is your own, give it a less similar name."
                    raise BadInput(f"unknown key {entry.key}", fix).at(line)
                if squash(entry.key) in self.schema.watched:
                    values.setdefault(WATCHED, []).append(entry)
                continue
            if name in self.lines:
                raise BadInput(f"{name} is given twice, also on line {self.lines[name]}", "Keep one of them.").at(line)
            self.lines[name] = line
            try:
                if not entry.value.empty:
                    values[name] = self.schema.readers[name](entry.value)
            except BadInput as error:
                raise error.at(line, name) from None
        return values


def locate(lines: list[str], schema: Schema) -> Header | None:
    """Find the frontmatter. Two rules with only prose between them are not frontmatter."""
    first = next((index for index, line in enumerate(lines) if plain(line).strip()), None)
    if first is None:
        return None
    if lines[first].strip() == "+++":
        raise BadInput("TOML frontmatter is not read", "Write `key: value` lines between two --- lines.").at(first + 1)
    if not _RULE.fullmatch(plain(lines[first])):
        _refuse_misplaced(lines, first, schema)
        return None
    close, block = _block(lines, first)
    keyed = any(_known(line, schema) for line in block[:20])
    if close is None:
        if keyed:
            fix = "Add a line with --- after its last key."
            raise BadInput("the frontmatter has no closing ---", fix).at(first + 1)
        return None
    if len("\n".join(block).encode()) > MAX_BYTES:
        if not _KEY.fullmatch(block[0].strip()) and not any(_known(line, schema) for line in block):
            return None
        raise BadInput("the frontmatter is over the limit of 64 KiB", "Move long text below it.").at(first + 1)
    entries, strays = _entries(block, first + 1, schema)
    if strays:
        if not any(_known(line, schema) for line in block):
            return None
        fix = "Write `key: value`, start the line with # to make it a comment, or put the closing --- above it."
        raise BadInput("this line of the frontmatter is not `key: value`", fix).at(strays[0] + 1)
    if not entries and any(line.strip() for line in block):
        return None
    _refuse_aliases(block, first + 1)
    return Header(entries, close)


def _block(lines: list[str], first: int) -> tuple[int | None, list[str]]:
    """The index of the closing rule, and the lines before it. What mdfleet has appended is never part of them."""
    margin = _indent(plain(lines[first])) + 1  # a rule that is indented further is part of a value
    block: list[str] = []
    for index, line in enumerate(map(plain, lines[first + 1 :]), first + 1):
        if _indent(line) <= margin and (_RULE.fullmatch(line) or line.strip() == "..."):
            return index, block
        if markdown.opens_section(line):
            break
        block.append(line)
    return None, block


def _refuse_misplaced(lines: list[str], first: int, schema: Schema) -> None:
    """Keys that lack the opening rule, or stand under a title, would pass for text and be ignored."""
    top = [text for line in lines[first : first + 40] if (text := plain(line).strip())]
    under = len(top) > 1 and bool(_RULE.fullmatch(top[1]))
    keys = list(takewhile(lambda line: _KEY.fullmatch(line) or line.startswith("- "), top[2 * under :]))
    closed = any(map(_RULE.fullmatch, top[2 * under + len(keys) :][:1]))
    # Without a rule on each side, `Plan: do this` is more likely a sentence.
    if under and closed and any(_known(line, schema) for line in keys):
        raise BadInput("there is text above the frontmatter", "Move it below the closing ---.").at(first + 1)
    bare = re.fullmatch(r"[a-z_]+: *(?:\S+|\[.*\])", top[0]) and _known(top[0], schema)
    if bare or (closed and any(line[0].islower() and _known(line, schema) for line in keys)):
        fix = "Put a line with --- above the keys and another below them, or start the file with a heading."
        raise BadInput("the frontmatter has no opening ---", fix).at(first + 1)


def _known(line: str, schema: Schema) -> bool:
    """Whether the line tries to set one of our keys, be it as `key = value` or `key value`."""
    key = re.match(r"([^:=：]{1,80})[:=：]|\s*+([a-z_]++) ++\S++\s*$", line)
    return bool(key and schema.name(key[1] or key[2]))


def _entries(block: list[str], offset: int, schema: Schema) -> tuple[list[Entry], list[int]]:
    entries: list[Entry] = []
    strays: list[int] = []
    margin = 0
    for index, line in enumerate(block, offset):
        content = line.strip()
        last = entries[-1] if entries else None
        deeper = last is not None and _indent(line) > margin
        if not content or (content.startswith("#") and not deeper):
            continue
        key = _KEY.fullmatch(content)
        # A known key that is indented by a slip is still a key, unless the value above goes on over lines.
        slipped = key and last and schema.name(key[1]) and last.value.complete
        if key and (not deeper or slipped):
            margin = margin if deeper else _indent(line)
            entries.append(Entry(key[1], index, index + 1, Raw(key[2].strip(), [])))
        elif last and (deeper or last.value.unclosed or syntax.BULLET.match(content) or content[0] in "]}"):
            last.value.rest.extend([""] * (index - last.end) + [line])
            last.end = index + 1
        else:
            strays.append(index)
    return entries, strays


def _refuse_aliases(block: list[str], offset: int) -> None:
    anchors = set(_ANCHOR.findall("\n".join(block)))
    for index, line in enumerate(block, offset):
        if anchors and anchors.intersection(_ALIAS.findall(line)):
            raise BadInput("YAML aliases are not allowed", "Write the value out in full.").at(index + 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def squash(key: str) -> str:
    """In lower case, without spaces or marks."""
    return re.sub(r"[\W_]", "", key).lower()
