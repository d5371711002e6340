"""Writing task files: composing one, appending a section and setting keys. All other bytes stay as they are."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import experiment, frontmatter, markdown, syntax
from mdfleet.model.document import Document
from mdfleet.model.frontmatter_block import indent_of
from mdfleet.model.task import SCHEMA

Keys = Mapping[str, str | Sequence[str]]

_WITH_EXPERIMENT_KEYS = replace(SCHEMA, readers={**SCHEMA.readers, **experiment.READERS})
# Every YAML reader takes values that match these patterns literally, so they need no quotes.
_BARE_VALUE = r"[\w$/](?:[\w ./*$=-]*[\w./*])?"
_BARE_LIST_ITEM = r"[\w$/](?:[\w./*$=-]*[\w/*])?"
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def compose(title: str, description: str, keys: Keys) -> str:
    """Return the text of a new task."""
    title = words.one_line(title, 500)
    text = f"# {title}\n"
    body = markdown.verbatim(description)
    if body:
        text += f"\n{body}\n"
    if not _reads_back_as(text, title):
        keys = {"title": title or "Untitled", **keys}
    return render_frontmatter(keys) + text


def _reads_back_as(text: str, title: str) -> bool:
    """Whether `text` would be read as a task with this title even if it had no frontmatter."""
    try:
        frontmatter.locate(text.split("\n"), SCHEMA)
    except BadInput:  # The description begins like frontmatter.
        return False
    return markdown.title(text) == title


def render_frontmatter(keys: Keys) -> str:
    """Return frontmatter with the keys that have a value, or nothing if none has."""
    lines = [f"{key}: {_format_value(value)}\n" for key, value in keys.items() if value]
    if not lines:
        return ""
    return "".join(["---\n", *lines, "---\n"])


def bytes_to_append(data: bytes, section: str) -> bytes:
    """Return the bytes that append `section` to a file, in the file's encoding and with its line ends."""
    try:
        document = Document.decode(data)
    except BadInput:
        # The explanation of what is wrong must still go into the file. Padding it to a multiple of four bytes keeps
        # a truncated UTF-16 or UTF-32 file from becoming valid by chance.
        addition = b"\n\n" + section.encode()
        return addition + b"\n" * (-len(addition) % 4)

    text = document.text
    sections = markdown.sections(text)
    if sections and sections[-1] == markdown.Section("Answer", ""):
        section = section.removeprefix("## Answer\n\n")
    return document.encode(document.convert_line_ends(markdown.separator_after(text) + section))


def set_keys(data: bytes, keys: Keys) -> bytes:
    """Replace or add frontmatter keys. A replaced key keeps its spelling and its comments."""
    document = Document.decode(data)
    for key, value in keys.items():
        document = _set_key(document, key, _format_value(value, ascii_only=document.is_legacy))
    return document.bom + document.encode(document.raw)


def _set_key(document: Document, key: str, value: str) -> Document:
    text_lines = document.text.split("\n")
    header = frontmatter.locate(text_lines, SCHEMA)
    if header is None:
        return replace(document, raw=document.convert_line_ends(f"---\n{key}: {value}\n---\n") + document.raw)

    lines = document.lines
    entry = _WITH_EXPERIMENT_KEYS.find_entry(header.entries, key)
    if entry:
        kept_comments = []
        if not entry.value.first.startswith(("|", ">")):  # In a block scalar, a line with # is part of the value.
            kept_comments = [line for line in lines[entry.start + 1 : entry.end] if line.lstrip().startswith("#")]
        lines[entry.start : entry.end] = [_replace_value(lines[entry.start], key, value), *kept_comments]
    else:
        margin = ""
        if header.entries:
            last_key_line = text_lines[header.entries[-1].start]
            margin = last_key_line[: indent_of(last_key_line)]
        lines.insert(header.close, document.convert_line_ends(f"{margin}{key}: {value}\n"))
    return replace(document, raw="".join(lines))


def _replace_value(line: str, key: str, value: str) -> str:
    """Return a key's line with a new value, and with its old comment and line end."""
    content = line.rstrip()
    line_end = line[len(content) :]
    key_and_colon, after_colon = re.split(r"(?<=[:：])", content, maxsplit=1)

    old_value = syntax.strip_comment(after_colon)
    if not old_value:
        comment = after_colon
    elif key == "title":  # A # in a title is part of the title.
        comment = ""
    else:
        comment = after_colon.lstrip().removeprefix(old_value)
    if comment.startswith("#"):
        comment = f" {comment}"
    return f"{key_and_colon} {value}{comment}{line_end}"


def _format_value(value: str | Sequence[str], ascii_only: bool = False) -> str:
    if isinstance(value, str):
        return _format_scalar(value, _BARE_VALUE, ascii_only)
    items = [_format_scalar(item, _BARE_LIST_ITEM, ascii_only) for item in value]
    return f"[{', '.join(items)}]"


def _format_scalar(value: str, bare_pattern: str, ascii_only: bool) -> str:
    is_encodable = value.isascii() or not ascii_only
    if is_encodable and re.fullmatch(bare_pattern, value) and value.lower() not in ("null", "none", "n/a"):
        return value
    escaped = "".join(_escape(character, ascii_only) for character in value)
    return f'"{escaped}"'


def _escape(character: str, ascii_only: bool) -> str:
    if character in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[character]
    if character.isprintable() and (character.isascii() or not ascii_only):
        return character
    if ord(character) <= 0xFFFF:
        return f"\\u{ord(character):04x}"
    return f"\\U{ord(character):08x}"
