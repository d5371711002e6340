from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli import common

if TYPE_CHECKING:
    from mdfleet.api.comparisons import Comparison, EntryDiff


@click.command()
@common.queue_option
@common.id_argument
@click.argument("agent", required=False)
@common.json_option
def compare(task_id: str, agent: str | None, as_json: bool) -> None:
    """Show a comparison's entries side by side, or one entry's diff.

    A task is a comparison if it lists several agents: `agent: [claude:opus, codex]`.

    \b
      mdfleet compare list-orders
      mdfleet compare list-orders codex
    """
    fleet = common.open_fleet()
    if agent is not None:
        _print_entry(fleet.entry_diff(task_id, agent), as_json)
    elif as_json:
        common.print_json(fleet.compare(task_id))
    else:
        _print_comparison(fleet.compare(task_id))


def _print_comparison(comparison: Comparison) -> None:
    from mdfleet.cli.render import tables
    from mdfleet.workflows.comparison import report

    headings = [heading.upper() for heading in report.HEADINGS]
    rows = [report.table_row(asdict(entry)) for entry in comparison.entries]
    tables.show(tables.table(headings, rows, wrap=["AGENT"]))
    for entry in comparison.entries:
        common.say(f"\n{entry.label}")
        for line in (entry.ref, words.one_line(entry.summary or "", 300), words.one_line(entry.note or "", 500)):
            if line:
                common.say(f"  {line}")
    if comparison.awaits_pick:
        common.say(f"\nLand one with: mdfleet pick {comparison.id} AGENT")


def _print_entry(entry: EntryDiff, as_json: bool) -> None:
    if as_json:
        common.print_json(entry)
    elif entry.diff:
        common.print_diff(entry.diff)
    elif entry.check:
        common.warn(f"{entry.label} has changed nothing.")
    else:
        common.warn(f"{entry.label} has changed nothing yet.")
