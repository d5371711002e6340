"""Renders the report as markdown, in which text from tasks and agents stays text."""

from __future__ import annotations

import re

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.reports import outline
from mdfleet.store.view import Json

_CODE_SPAN = re.compile(r"((?<![^\s(])`[^`\s](?:[^`]*[^`\s])?`(?!`))")
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")
# A match ends just before the character that would make a line a heading or a list item.
_BEFORE_BLOCK_MARKUP = re.compile(r"^(?=[#+=-])|^\d+(?=[.)](?: |$))")


def as_markdown(report: Json) -> str:
    blocks = [f"# {outline.title(report)}", _escape(outline.headline(report))]
    for heading, items in outline.sections(report).items():
        blocks.append(f"## {heading}")
        blocks.append("\n".join(_list_item(item) for item in items))
    return "\n\n".join(blocks) + "\n"


def _list_item(item: outline.ReportItem) -> str:
    head = _escape(item.head)
    if item.name:
        head = f"{markdown.inline(item.name)} {head}".rstrip()
    if item.aside:
        return f"- {head} ({_escape(item.aside)})"
    lines = [f"- {head}"]
    lines += [f"  - **Why:** {_escape(reason)}" for reason in item.reasons]
    lines += [f"  - {_escape(line)}" for line in item.lines]
    if item.output.strip():
        lines += [f"    {line}" for line in markdown.code(item.output).splitlines()]
    lines += [f"  - {command.label}: {markdown.inline(command.text)}" for command in item.commands]
    return "\n".join(lines)


def _escape(text: str) -> str:
    """The text on one line, with all markup escaped except for simple code spans."""
    pieces = _CODE_SPAN.split(words.one_line(text, 4000))
    for index in range(0, len(pieces), 2):  # The pieces with odd indexes are the code spans.
        pieces[index] = _INLINE_MARKUP.sub(r"\\\g<0>", pieces[index])
    return _BEFORE_BLOCK_MARKUP.sub(r"\g<0>\\", "".join(pieces), count=1)
