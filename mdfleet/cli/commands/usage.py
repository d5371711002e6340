from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import click

from mdfleet import words
from mdfleet.api.errors import BadUsage
from mdfleet.api.usage import GROUPINGS, UsageGroup, UsageReport, UsageTotal
from mdfleet.cli import common

_TASKS_SHOWN = 10  # Without --by, only the costliest tasks are listed.
_HEADINGS = ("RUNS", "TOKENS", "COST", "LANDED", "PER LANDED", "FIRST TRY")
_COLUMN_GAP = "  "
_MIN_NAME_WIDTH = 12


@click.command()
@common.queue_option
@click.option("--by", type=click.Choice(GROUPINGS), multiple=True, help="Only this grouping; may be repeated.")
@click.option("--since", metavar="WHEN", help="Only runs that ended since: 12h, 7d, today, 23:00 or a date.")
@common.json_option
def usage(by: tuple[str, ...], since: str | None, as_json: bool) -> None:
    """Show the tokens and money spent, and the cost of a landed task.

    A run counts on the day that it ended, whatever became of its task. LANDED counts commits, but not
    reverts. FIRST TRY is the share of first tries that landed, counted for the model that made them.

    \b
      mdfleet usage
      mdfleet usage --since 12h
      mdfleet usage --by model --by day --json
    """
    try:
        report = common.open_fleet().usage(since, by)
    except BadUsage as error:
        raise click.BadParameter(words.printable(str(error)), param_hint="--since") from None
    if as_json:
        common.print_json(report)
    else:
        _print_report(report, task_limit=None if by else _TASKS_SHOWN)


def _print_report(report: UsageReport, task_limit: int | None) -> None:
    period = "so far"
    if report.since is not None:
        without_seconds = words.local_time(report.since)[:-3]
        period = f"since {without_seconds}"
    if not report.total.runs and not report.total.landed:
        common.say(f"No runs {period}.")
        return

    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 2000
    common.say(textwrap.fill(_headline(report.total, period), width))
    for line in _table_lines(report.by, task_limit, width):
        common.say(line)
    notes = _footnotes(report)
    if notes:
        common.say()
    for note in notes:
        common.say(textwrap.fill(note, width, subsequent_indent="  "))


def _headline(total: UsageTotal, period: str) -> str:
    tokens = "tokens unknown"
    if total.tokens is not None:
        tokens = f"{_tokens(total)} tokens"
    cost = "cost unknown"
    if total.cost_usd is not None:
        cost = _money(total, total.cost_usd)
    landed = f"{total.landed} landed"
    if total.cost_per_landed_usd is not None:
        landed += f", {_money(total, total.cost_per_landed_usd)} each"
    headline = f"{words.plural(total.runs, 'run')} {period}: {tokens}, {cost}; {landed}."
    if total.first_tries:
        headline += f" Landed at the first try: {_first_try(total)}."
    return headline


def _table_lines(groupings: Mapping[str, Sequence[UsageGroup]], task_limit: int | None, width: int) -> Iterator[str]:
    """Lay out one table for each grouping. They share their column widths, so that the figures line up."""
    tables = {}
    all_rows = []
    for grouping, groups in groupings.items():
        shown = groups[:task_limit] if grouping == "task" else groups
        tables[grouping] = [[grouping.upper(), *_HEADINGS], *map(_cells, shown)]
        all_rows += tables[grouping]

    name_width, *figure_widths = (max(map(len, column)) for column in zip(*all_rows, strict=True))
    room_for_names = width - sum(figure_widths) - len(_COLUMN_GAP) * len(figure_widths)
    name_width = min(name_width, max(room_for_names, _MIN_NAME_WIDTH))

    for grouping, rows in tables.items():
        yield ""
        for name, *figures in rows:
            cells = [words.shorten(name, name_width).ljust(name_width), *map(str.rjust, figures, figure_widths)]
            yield _COLUMN_GAP.join(cells).rstrip()
        left_out = len(groupings[grouping]) - len(rows[1:])
        if left_out:
            yield f"and {left_out} more; see `mdfleet usage --by task`"


def _cells(group: UsageGroup) -> list[str]:
    return [
        words.one_line(group.name or "(none)"),
        _runs(group),
        _tokens(group),
        _money_cell(group, group.cost_usd),
        str(group.landed),
        _money_cell(group, group.cost_per_landed_usd) if group.landed else "-",
        _first_try(group),
    ]


def _runs(total: UsageTotal) -> str:
    if total.review_runs:
        return f"{total.runs} ({words.plural(total.review_runs, 'review')})"
    return str(total.runs)


def _first_try(total: UsageTotal) -> str:
    if total.first_try_share is None:
        return "-"
    return f"{total.first_try_share:.0%} of {total.first_tries}"


def _tokens(total: UsageTotal) -> str:
    if not total.runs:
        return "-"
    if total.tokens is None:
        return "?"
    if total.unmetered_runs:
        return f"at least {words.short_count(total.tokens)}"
    return words.short_count(total.tokens)


def _money(total: UsageTotal, dollars: float) -> str:
    return words.money(dollars, total.cost_is_estimate, total.unpriced_runs > 0)


def _money_cell(group: UsageGroup, dollars: float | None) -> str:
    if not group.runs:
        return "-"
    if dollars is None:
        return "?"
    if group.unpriced_runs:
        return _money(group, dollars)
    return words.dollars(dollars, group.cost_is_estimate)


def _footnotes(report: UsageReport) -> list[str]:
    total = report.total
    notes = []
    if total.cost_is_estimate:
        notes.append("~ is an estimate from tokens, where the agent reported no cost.")
    if total.review_runs:
        notes.append("Reviews count in COST, but not in the PER LANDED of an agent, a model or an account.")
    left_out = []
    if total.unpriced_runs:
        left_out.append(f"{words.plural(total.unpriced_runs, 'run')} with no known cost")
    if total.unmetered_runs:
        left_out.append(f"{words.plural(total.unmetered_runs, 'run')} with no count of tokens")
    if left_out:
        notes.append(f"? is unknown. The sums leave out {' and '.join(left_out)}.")
    if report.needs_prices:
        tables = words.listing(f'[prices."{name}"]' for name in report.needs_prices)
        notes.append(
            f"To price runs, set `input` and `output`, in dollars a million tokens, under {tables} in mdfleet.toml."
        )
    return notes
