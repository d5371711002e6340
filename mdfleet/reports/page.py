"""The report as markdown."""

from __future__ import annotations

import re
import textwrap

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.reports import outline
from mdfleet.store.view import Json

_CODE = re.compile(r"((?<![^\s(])`[^`\s](?:[^`]*[^`\s])?`(?!`))")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")
_OPENS_BLOCK = re.compile(r"^(?=[#+=-])|^\d+(?=[.)](?: |$))")


def as_markdown(report: Json) -> str:
    parts = [f"# {outline.title(report)}", _text(outline.headline(report))]
    for heading, items in outline.sections(report).items():
        parts += [f"## {heading}", "\n".join(map(_item, items))]
    return "\n\n".join(parts) + "\n"


def _item(item: outline.ReportItem) -> str:
    head = " ".join(filter(None, [item.name and markdown.inline(item.name), _text(item.head)]))
    lines = [f"- {head}", *(f"  - {_text(line)}" for line in item.lines)]
    lines += [textwrap.indent(markdown.code(item.output), "    ", lambda _: True)] if item.output.strip() else []
    lines += [f"  - {item.command[0]}: {markdown.inline(item.command[1])}"] if item.command else []
    return "\n".join(lines)


def _text(text: str) -> str:
    """One line in which nothing is markup but simple spans of code."""
    parts = _CODE.split(words.one_line(text, 1000))
    line = "".join(part if index % 2 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts))
    return _OPENS_BLOCK.sub(r"\g<0>\\", line, count=1)
