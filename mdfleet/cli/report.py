"""`report`."""

from __future__ import annotations

import sys
import time

import click

from mdfleet import words
from mdfleet.cli.common import json_option, open_board, print_json, queue_option, say
from mdfleet.errors import BadInput
from mdfleet.reports import as_markdown, build, outline
from mdfleet.reports.usage import start_of
from mdfleet.store.view import Json

_COLOURS = {"Needs you": "yellow", "Landed": "green", "Failed": "red"}


@click.command()
@queue_option
@click.option("--since", metavar="WHEN", default="12h", help="12h (the default), 7d, today, 23:00 or a date.")
@click.option("--markdown", "in_markdown", is_flag=True, help="Print markdown.")
@json_option
def report(since: str, in_markdown: bool, as_json: bool) -> None:
    """Tell what needs you, and what landed, failed and was spent.

    \b
      mdfleet report
      mdfleet report --since yesterday --markdown > report.md
    """
    if in_markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    now = time.time()
    try:
        if (start := start_of(since, now)) > now:
            raise BadInput(f"{words.moment(start)} is still to come", "Give a time that has passed.")
    except BadInput as error:
        raise click.BadParameter(words.printable(str(error)), param_hint="--since") from None
    found = build(open_board(), start)
    if as_json:
        print_json(found)
    elif in_markdown:
        say(as_markdown(found).rstrip())
    else:
        _show(found)


def _show(found: Json) -> None:
    from rich.text import Text

    from mdfleet.cli import tables

    screen = tables.console()

    def put(text: Text, indent: int = 0, wrap: bool = True) -> None:
        """A command is never broken, so that it can be copied."""
        lines = text.wrap(screen, max(screen.width - indent, 20)) if wrap and sys.stdout.isatty() else [text]
        for line in lines:
            line.rstrip()
            screen.print(Text(" " * indent) + line, soft_wrap=True)

    put(Text(outline.title(found), "bold"))
    put(Text(outline.headline(found)))
    for heading, items in outline.sections(found).items():
        screen.print()
        put(Text(heading, f"bold {_COLOURS.get(heading, '')}"))
        for item in items:
            put(Text("  ").join(filter(None, [Text(item.name, "bold"), Text(words.one_line(item.head, 600))])), 2)
            for line in item.lines:
                put(Text(words.one_line(line, 600)), 4)
            for line in words.printable(item.output).splitlines():
                put(Text(f"| {line}", "dim"), 4)
            if item.command:
                put(Text.assemble(f"{item.command[0]}: ", (words.printable(item.command[1]), "cyan")), 4, wrap=False)
