"""The only ways in which mdfleet writes task text. Whatever it is not asked to change stays byte for byte."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, markdown, syntax
from mdfleet.model.document import Document
from mdfleet.model.task import SCHEMA

Keys = Mapping[str, str | Sequence[str]]


def compose(title: str, description: str, keys: Keys) -> str:
    """A new task."""
    title, body = words.one_line(title, 500), markdown.verbatim(description)
    text = f"# {title}\n" + (f"\n{body}\n" if body else "")
    try:
        frontmatter.locate(text.split("\n"), SCHEMA)
        plain = markdown.title(text) == title
    except BadInput:  # the description begins like frontmatter
        plain = False
    return render_frontmatter(keys if plain else {"title": title or "Untitled", **keys}) + text


def render_frontmatter(keys: Keys) -> str:
    lines = [f"{key}: {_value(value)}\n" for key, value in keys.items() if value]
    return "".join(["---\n", *lines, "---\n"] if lines else [])


def appendix(data: bytes, section: str) -> bytes:
    """The bytes that add `section` to a file, in its encoding and with its line ends."""
    try:
        document = Document.decode(data)
    except BadInput:  # it must still be told what is wrong with it
        told = b"\n\n" + section.encode()
        return told + b"\n" * (-len(told) % 4)  # or half a wide character could become whole by chance
    open_answer = markdown.sections(document.text)[-1:] == [markdown.Section("Answer", "")]
    if open_answer:
        section = section.removeprefix("## Answer\n\n")
    return document.encode(document.native(markdown.separator(document.text) + section))


def set_keys(data: bytes, keys: Keys) -> bytes:
    """Replace or add frontmatter keys. A replaced key keeps its spelling and its comments."""
    document = Document.decode(data)
    for key, value in keys.items():
        lines, texts = document.lines, document.text.split("\n")
        found = frontmatter.locate(texts, SCHEMA)
        written = _value(value, only_ascii=document.legacy)
        if found is None:
            lines.insert(0, document.native(f"---\n{key}: {written}\n---\n"))
        elif entry := next((entry for entry in found.entries if SCHEMA.name(entry.key) == key), None):
            old = lines[entry.start]
            typed = old.rstrip()
            lead, rest = re.split(r"(?<=[:：])", typed, maxsplit=1)
            end = len(rest) if key == "title" else len(rest) - len(rest.lstrip()) + len(syntax.uncomment(rest))
            comment = rest[end:] if syntax.uncomment(rest) else rest
            comment = f" {comment}" if comment.startswith("#") else comment
            under = [line for line in lines[entry.start + 1 : entry.end] if line.lstrip().startswith("#")]
            block = entry.value.first.startswith(("|", ">"))  # there, a # line is part of the value
            lines[entry.start : entry.end] = [
                f"{lead} {written}{comment}{old[len(typed) :]}",
                *([] if block else under),
            ]
        else:
            margin = _margin(texts[found.entries[-1].start]) if found.entries else ""
            lines.insert(found.close, document.native(f"{margin}{key}: {written}\n"))
        document = replace(document, raw="".join(lines))
    return document.mark + document.encode(document.raw)


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _value(value: str | Sequence[str], only_ascii: bool = False) -> str:
    if isinstance(value, str):
        return _scalar(value, r"[\w$/](?:[\w ./*$=-]*[\w./*])?", only_ascii)
    items = [_scalar(item, r"[\w$/](?:[\w./*$=-]*[\w/*])?", only_ascii) for item in value]
    return f"[{', '.join(items)}]"


def _scalar(value: str, bare: str, only_ascii: bool) -> str:
    """Bare where every YAML reader would take it as it is, else quoted."""
    if re.fullmatch(bare, value, re.ASCII if only_ascii else 0) and value.lower() not in ("null", "none", "n/a"):
        return value
    return '"' + "".join(_escaped(letter, only_ascii) for letter in value) + '"'


def _escaped(letter: str, only_ascii: bool) -> str:
    if short := {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}.get(letter):
        return short
    if letter.isprintable() and (letter.isascii() or not only_ascii):
        return letter
    return f"\\u{ord(letter):04x}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08x}"
