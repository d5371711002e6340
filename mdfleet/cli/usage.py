"""`usage`."""

from __future__ import annotations

import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from mdfleet import words
from mdfleet.cli.common import json_option, open_board, print_json, queue_option, say
from mdfleet.errors import BadInput
from mdfleet.reports.usage import GROUPINGS, report, start_of

Row = Mapping[str, Any]

_COSTLIEST = 10
_HEADINGS = ("RUNS", "TOKENS", "COST", "LANDED", "PER LANDED")


@click.command()
@queue_option
@click.option("--by", type=click.Choice(list(GROUPINGS)), multiple=True, help="Only this grouping; may be repeated.")
@click.option("--since", metavar="WHEN", help="Only runs that ended since: 12h, 7d, today, 23:00 or a date.")
@json_option
def usage(by: tuple[str, ...], since: str | None, as_json: bool) -> None:
    """Show the tokens and money spent, and the cost of a landed task.

    A run counts on the day that it ended, whatever became of its task. A landed task counts where its last run does.

    \b
      mdfleet usage
      mdfleet usage --since 12h
      mdfleet usage --by model --by day --json
    """
    try:
        start = None if since is None else start_of(since, time.time())
    except BadInput as error:
        raise click.BadParameter(words.printable(str(error)), param_hint="--since") from None
    found = report(open_board(), start, by or GROUPINGS)
    if as_json:
        print_json(found)
        return
    period = "so far" if start is None else f"since {words.moment(start)[:-3]}"
    if not found["total"]["runs"]:
        say(f"No runs {period}.")
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 2000
    say(textwrap.fill(_headline(found["total"], period), width))
    for line in _tables(found["by"], None if by else _COSTLIEST, width):
        say(line)
    if notes := list(_notes(found)):
        say("\n" + "\n".join(textwrap.fill(note, width, subsequent_indent="  ") for note in notes))


def _headline(total: Row, period: str) -> str:
    least = "at least " if total["unpriced_runs"] else ""
    about = "~" if total["cost_is_estimate"] else ""
    tokens, cost, each = total["tokens"], total["cost_usd"], total["cost_per_landed_usd"]
    used = "tokens unknown" if tokens is None else f"{words.amount(tokens)} tokens"
    used = f"at least {used}" if tokens is not None and total["unmetered_runs"] else used
    paid = "cost unknown" if cost is None else f"{least}{about}{words.dollars(cost)}"
    landed = f"{words.plural(total['landed'], 'task')} landed"
    landed += "" if each is None else f", {least}{about}{words.dollars(each)} each"
    return f"{words.plural(total['runs'], 'run')} {period}: {used}, {paid}; {landed}."


def _tables(groupings: Mapping[str, Sequence[Row]], most_tasks: int | None, width: int) -> Iterator[str]:
    """One grid for all the groupings, so that their figures line up."""
    tables = {
        grouping: [(grouping.upper(), *_HEADINGS), *map(_cells, rows[: most_tasks if grouping == "task" else None])]
        for grouping, rows in groupings.items()
    }
    columns = zip(*(line for table in tables.values() for line in table), strict=True)
    names, *widths = (max(map(len, column)) for column in columns)
    names = min(names, max(width - sum(widths) - 2 * len(widths), 12))
    for grouping, table in tables.items():
        yield ""
        for name, *figures in table:
            yield "  ".join([words.shorten(name, names).ljust(names), *map(str.rjust, figures, widths)]).rstrip()
        if hidden := len(groupings[grouping]) - len(table) + 1:
            yield f"and {hidden} more; see `mdfleet usage --by task`"


def _cells(row: Row) -> tuple[str, ...]:
    def money(cost: float | None) -> str:
        marks = ("≥" if row["unpriced_runs"] else "") + ("~" if row["cost_is_estimate"] else "")
        return "?" if cost is None else marks + words.dollars(cost)

    return (
        words.one_line(row["name"] or "(none)"),
        str(row["runs"]),
        "?" if row["tokens"] is None else ("≥" if row["unmetered_runs"] else "") + words.amount(row["tokens"]),
        money(row["cost_usd"]),
        str(row["landed"]),
        money(row["cost_per_landed_usd"]) if row["landed"] else "-",
    )


def _notes(found: Row) -> Iterator[str]:
    total = found["total"]
    if total["cost_is_estimate"]:
        yield "~ is an estimate from tokens, where the agent reported no cost."
    if total["unpriced_runs"] or total["unmetered_runs"]:
        silent = total["unmetered_runs"]
        gaps = [f"{words.plural(total['unpriced_runs'], 'run')} with no known cost"] if total["unpriced_runs"] else []
        gaps += [f"{words.plural(silent, 'run')} with no count of tokens"] if silent else []
        yield f"? is unknown, and ≥ is at least: the sums leave out {' and '.join(gaps)}."
    if found["needs_prices"]:
        tables = words.listing(f'[prices."{name}"]' for name in found["needs_prices"])
        yield f"To price runs, set `input` and `output`, in dollars a million tokens, under {tables} in mdfleet.toml."
