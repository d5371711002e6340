"""The keys in frontmatter, read the way that users type them.

Strict YAML rejects `title: Fix: this` and `paths: [*.py]`, and silently cuts `title: Fix #12` short. So the block is
divided into one entry for each key. Only the keys that mdfleet knows have their values read, each by its own reader.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from mdfleet.errors import BadInput
from mdfleet.model import frontmatter_block, syntax, typos
from mdfleet.model.document import visible_text
from mdfleet.model.frontmatter_block import DELIMITER, RawBlock, indent_of
from mdfleet.model.raw_value import RawValue

MAX_BYTES = 64 * 1024

_KEY_AND_VALUE = re.compile(r"""["'“‘]?([^\s:#"'“‘\-\[{][^:]{0,80}?)["'”’]? *[:：](.*)""")
_ATTEMPTED_KEY = re.compile(r"([^:=：]{1,80})[:=：]|\s*+([a-z_]++) ++\S++\s*$")
_ANCHOR = re.compile(r"(?:[:\-\[,]) *&([\w-]+)")
_ALIAS = re.compile(r"(?:[:\-\[,]) *\*([\w-]+) *(?=$|[,\]}#])", re.M)


@dataclass
class KeyEntry:
    """One key with its value. `start` and `end` are the range of its lines in the file, counted from 0."""

    key: str
    start: int
    end: int
    value: RawValue


class Header(NamedTuple):
    """A file's frontmatter. `close` is the index of the line with the closing delimiter."""

    entries: list[KeyEntry]
    close: int


@dataclass(frozen=True)
class Schema:
    """The keys of one kind of file, each with the function that reads its value."""

    readers: Mapping[str, Callable[[RawValue], Any]]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def name(self, key: str) -> str | None:
        """Return the schema's name for a key in any spelling, such as `Depends-On`, `dependsOn` or `depends on`."""
        return self._names.get(normalize_key(key))

    def suggest_name(self, key: str) -> str | None:
        """Return the name that `key` is probably a misspelling of."""
        typed = normalize_key(key)
        for name in self.readers:
            if typos.is_typo(typed, normalize_key(name)):
                return name
        return None

    def find_entry(self, entries: Iterable[KeyEntry], name: str) -> KeyEntry | None:
        return next((entry for entry in entries if self.name(entry.key) == name), None)

    def read_entries(self, entries: Iterable[KeyEntry]) -> tuple[dict[str, Any], dict[str, int]]:
        """Return the values of the known keys that are not empty, and the line number of every known key."""
        values: dict[str, Any] = {}
        line_numbers: dict[str, int] = {}
        for entry in entries:
            line = entry.start + 1
            name = self.name(entry.key)
            if name is None:
                self._refuse_typo(entry)
                continue
            if name in line_numbers:
                cause = f"{name} is given twice, also on line {line_numbers[name]}"
                raise BadInput(cause, "Keep one of them.").at(line)
            line_numbers[name] = line
            try:
                if not entry.value.empty:
                    values[name] = self.readers[name](entry.value)
            except BadInput as error:
                raise error.at(line, name) from None
        return values, line_numbers

    def _refuse_typo(self, entry: KeyEntry) -> None:
        intended = self.suggest_name(entry.key)
        if intended:
            fix = f"Did you mean {intended}? If the key is your own, give it a less similar name."
            raise BadInput(f"unknown key {entry.key}", fix).at(entry.start + 1)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {**self.aliases, **{normalize_key(name): name for name in self.readers}}


def read_body(text: str, schema: Schema) -> str:
    """Return the text under the frontmatter. Raises BadInput if one of the keys cannot be read."""
    entries, body = split_entries(text, schema)
    schema.read_entries(entries)
    return body


def split_entries(text: str, schema: Schema) -> tuple[list[KeyEntry], str]:
    """Return the entries, with their values still unread, and the text under the frontmatter."""
    lines = text.split("\n")
    header = locate(lines, schema)
    if header is None:
        return [], text.strip("\n")
    return header.entries, "\n".join(lines[header.close + 1 :]).strip("\n")


def locate(lines: list[str], schema: Schema) -> Header | None:
    """Find the frontmatter. Two horizontal rules with only prose between them are not frontmatter."""
    block = frontmatter_block.find(lines)
    if block is None:
        _refuse_misplaced_keys(lines, schema)
        return None

    if block.close is None:
        if _sets_any_key(block.lines[:20], schema):
            fix = "Add a line with --- after its last key."
            raise BadInput("the frontmatter has no closing ---", fix).at(block.start + 1)
        return None

    if len("\n".join(block.lines).encode()) > MAX_BYTES:
        if _KEY_AND_VALUE.fullmatch(block.lines[0].strip()) or _sets_any_key(block.lines, schema):
            fix = "Move long text below it."
            raise BadInput("the frontmatter is over the limit of 64 KiB", fix).at(block.start + 1)
        return None

    entries, stray_lines = _parse_entries(block, schema)
    if stray_lines:
        if _sets_any_key(block.lines, schema):
            fix = "Write `key: value`, start the line with # to make it a comment, or put the closing --- above it."
            raise BadInput("this line of the frontmatter is not `key: value`", fix).at(stray_lines[0] + 1)
        return None
    if not entries and any(line.strip() for line in block.lines):
        return None
    _refuse_aliases(block)
    return Header(entries, block.close)


def normalize_key(key: str) -> str:
    """Return the key in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", key).lower()


def _parse_entries(block: RawBlock, schema: Schema) -> tuple[list[KeyEntry], list[int]]:
    """Return the block's entries, and the indexes of the lines that belong to no entry."""
    entries: list[KeyEntry] = []
    stray_lines: list[int] = []
    previous: KeyEntry | None = None
    margin = 0
    for index, line in enumerate(block.lines, block.start + 1):
        content = line.strip()
        is_indented = previous is not None and indent_of(line) > margin
        if not content or (content.startswith("#") and not is_indented):
            continue

        pair = _KEY_AND_VALUE.fullmatch(content)
        # A known key that was indented by mistake is still a key, unless the value above it has several lines.
        is_indented_key = pair and previous and schema.name(pair[1]) and previous.value.complete
        if pair and (not is_indented or is_indented_key):
            if not is_indented:
                margin = indent_of(line)
            previous = KeyEntry(pair[1], index, index + 1, RawValue(pair[2].strip(), []))
            entries.append(previous)
        elif previous and (is_indented or _continues_list(previous.value, content)):
            skipped_lines = [""] * (index - previous.end)
            previous.value.rest.extend([*skipped_lines, line])
            previous.end = index + 1
        else:
            stray_lines.append(index)
    return entries, stray_lines


def _continues_list(value: RawValue, content: str) -> bool:
    return value.unclosed or bool(syntax.BULLET.match(content)) or content[0] in "]}"


def _refuse_misplaced_keys(lines: list[str], schema: Schema) -> None:
    """Keys that have no opening `---`, or that stand under a title, would otherwise be ignored as ordinary text."""
    first = frontmatter_block.first_nonblank(lines)
    if first is None:
        return
    if lines[first].strip() == "+++":
        raise BadInput("TOML frontmatter is not read", "Write `key: value` lines between two --- lines.").at(first + 1)

    stripped = [visible_text(line).strip() for line in lines[first : first + 40]]
    top = [line for line in stripped if line]
    if len(top) > 1 and DELIMITER.fullmatch(top[1]):
        keys = _keys_above_delimiter(top[2:])
        if _sets_any_key(keys, schema):
            raise BadInput("there is text above the frontmatter", "Move it below the closing ---.").at(first + 1)
    else:
        keys = _keys_above_delimiter(top)

    # Without a delimiter on each side, `Plan: do this` is more likely to be a sentence than a key.
    suspects = [line for line in keys if line[0].islower()]
    if re.fullmatch(r"[a-z_]+: *(?:\S+|\[.*\])", top[0]):
        suspects.append(top[0])
    if _sets_any_key(suspects, schema):
        fix = "Put a line with --- above the keys and another below them, or start the file with a heading."
        raise BadInput("the frontmatter has no opening ---", fix).at(first + 1)


def _keys_above_delimiter(lines: list[str]) -> list[str]:
    """Return the leading lines that look like keys or list items, provided that a delimiter follows them."""
    keys = list(takewhile(lambda line: _KEY_AND_VALUE.fullmatch(line) or line.startswith("- "), lines))
    if len(keys) < len(lines) and DELIMITER.fullmatch(lines[len(keys)]):
        return keys
    return []


def _sets_any_key(lines: list[str], schema: Schema) -> bool:
    """Whether a line tries to set one of the schema's keys, even as `key = value` or `key value`."""
    for line in lines:
        key = _ATTEMPTED_KEY.match(line)
        if key and schema.name(key[1] or key[2]):
            return True
    return False


def _refuse_aliases(block: RawBlock) -> None:
    anchors = set(_ANCHOR.findall("\n".join(block.lines)))
    if not anchors:
        return
    for index, line in enumerate(block.lines, block.start + 1):
        if anchors.intersection(_ALIAS.findall(line)):
            raise BadInput("YAML aliases are not allowed", "Write the value out in full.").at(index + 1)
