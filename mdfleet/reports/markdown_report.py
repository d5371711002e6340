"""Renders the report as markdown, in which text from tasks and agents stays text."""

from __future__ import annotations

from mdfleet.model import markdown
from mdfleet.model.markdown import escape_outside_code
from mdfleet.reports import outline
from mdfleet.store.view import Json


def as_markdown(report: Json) -> str:
    blocks = [f"# {outline.title(report)}", escape_outside_code(outline.headline(report))]
    for heading, items in outline.sections(report).items():
        blocks.append(f"## {heading}")
        blocks.append("\n".join(_list_item(item) for item in items))
    return "\n\n".join(blocks) + "\n"


def _list_item(item: outline.ReportItem) -> str:
    head = escape_outside_code(item.head)
    if item.name:
        head = f"{markdown.inline(item.name)} {head}".rstrip()
    if item.aside:
        return f"- {head} ({escape_outside_code(item.aside)})"
    lines = [f"- {head}"]
    lines += [f"  - **Why:** {escape_outside_code(reason)}" for reason in item.reasons]
    lines += [f"  - {escape_outside_code(line)}" for line in item.lines]
    if item.output.strip():
        lines += [f"    {line}" for line in markdown.code(item.output).splitlines()]
    lines += [f"  - {command.label}: {markdown.inline(command.text)}" for command in item.commands]
    return "\n".join(lines)
