"""The `report` command."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from mdfleet import reports, words
from mdfleet.api.convert import to_dict
from mdfleet.api.errors import BadUsage
from mdfleet.cli import common
from mdfleet.reports import outline

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_COLOURS = {"Needs you": "yellow", "Landed": "green", "Failed": "red"}


@click.command()
@common.queue_option
@click.option("--since", metavar="WHEN", default="12h", help="12h (the default), 7d, today, 23:00 or a date.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print markdown.")
@common.json_option
def report(since: str, as_markdown: bool, as_json: bool) -> None:
    """Tell what needs you, and what landed, failed and was spent.

    \b
      mdfleet report
      mdfleet report --since yesterday --markdown > report.md
    """
    if as_markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    try:
        result = common.open_fleet().report(since)
    except BadUsage as error:
        raise click.BadParameter(words.printable(str(error)), param_hint="--since") from None
    if as_json:
        common.print_json(result)
    elif as_markdown:
        common.say(reports.as_markdown(to_dict(result)).rstrip())
    else:
        _print_report(to_dict(result))


def _print_report(data: dict[str, Any]) -> None:
    from rich.text import Text

    from mdfleet.cli.render import tables

    console = tables.console()
    _print_wrapped(console, Text(outline.title(data), "bold"))
    _print_wrapped(console, Text(outline.headline(data)))
    for heading, items in outline.sections(data).items():
        console.print()
        _print_wrapped(console, Text(heading, f"bold {_COLOURS.get(heading, '')}"))
        for item in items:
            _print_item(console, item)


def _print_item(console: Console, item: outline.ReportItem) -> None:
    from rich.text import Text

    heading_parts = [Text(item.name, "bold"), Text(words.one_line(item.head, 600))]
    _print_wrapped(console, Text("  ").join(part for part in heading_parts if part), indent=2)
    for line in item.lines:
        _print_wrapped(console, Text(words.one_line(line, 600)), indent=4)
    for line in words.printable(item.output).splitlines():
        _print_wrapped(console, Text(f"| {line}", "dim"), indent=4)
    if item.command:
        # A command is never wrapped, so that it can be copied.
        label, command = item.command
        _print_line(console, Text.assemble(f"{label}: ", (words.printable(command), "cyan")), indent=4)


def _print_wrapped(console: Console, text: Text, indent: int = 0) -> None:
    if not sys.stdout.isatty():
        _print_line(console, text, indent)
        return
    for line in text.wrap(console, max(console.width - indent, 20)):
        _print_line(console, line, indent)


def _print_line(console: Console, line: Text, indent: int) -> None:
    line.rstrip()
    line.pad_left(indent)
    console.print(line, soft_wrap=True)
