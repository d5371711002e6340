"""Prints the morning report on a terminal."""

from __future__ import annotations

import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from mdfleet import words
from mdfleet.cli.render import tables
from mdfleet.reports import outline

_COLOURS = {"Needs you": "yellow", "Read first": "magenta", "Landed": "green", "Failed": "red"}


def show(data: dict[str, Any]) -> None:
    console = tables.console()
    _print(console, Text(outline.title(data), "bold"))
    _print(console, Text(outline.headline(data)))
    for heading, items in outline.sections(data).items():
        console.print()
        _print(console, Text(heading, f"bold {_COLOURS.get(heading, '')}"))
        for item in items:
            _print_item(console, item)


def _print_item(console: Console, item: outline.ReportItem) -> None:
    heading_parts = [Text(item.name, "bold"), Text(words.one_line(item.head, 4000))]
    heading = Text("  ").join(part for part in heading_parts if part)
    if item.aside:
        _print(console, Text.assemble(heading, (f"  ({item.aside})", "dim")), indent=2, wrap=False)
        return
    _print(console, heading, indent=2)
    for reason in item.reasons:
        _print(console, Text(f"Why: {words.one_line(reason, 1000)}", "magenta"), indent=4)
    for line in item.lines:
        _print(console, Text(words.one_line(line, 600)), indent=4)
    for line in words.printable(item.output).splitlines():
        _print(console, Text(f"| {line}", "dim"), indent=4)
    for label, command in item.commands:
        # A command is never wrapped, so that it can be copied.
        _print(console, Text.assemble(f"{label}: ", (words.printable(command), "cyan")), indent=4, wrap=False)


def _print(console: Console, text: Text, indent: int = 0, wrap: bool = True) -> None:
    if not console.is_terminal:  # rich takes seconds over the lines of a long queue.
        print((" " * indent + text.plain).rstrip())
        return
    lines = [text]
    if wrap and sys.stdout.isatty():
        lines = list(text.wrap(console, max(console.width - indent, 20)))
    for line in lines:
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)
