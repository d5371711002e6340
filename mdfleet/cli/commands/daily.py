from __future__ import annotations

import click

from mdfleet import words
from mdfleet.api.daily import MOST_DAYS, Day
from mdfleet.cli import common


@click.command()
@common.queue_option
@click.option(
    "--days", metavar="N", type=click.IntRange(1, MOST_DAYS), default=14, help="How many days; 14 by default."
)
@common.json_option
def daily(days: int, as_json: bool) -> None:
    """Show each day's landings, cost and time lost to limits.

    \b
      mdfleet daily
      mdfleet daily --days 30 --json
    """
    figures = common.open_fleet().daily(days)
    if as_json:
        common.print_json(figures)
        return

    from mdfleet.cli.render import tables

    tables.show(tables.table(["DAY", "LANDED", "RUNS", "COST", "LOST TO LIMITS"], map(_cells, figures.days)))
    common.say(f"Days are in {figures.time_zone}.")


def _cells(day: Day) -> list[str]:
    cost = "unknown"
    if day.cost_usd is not None:
        cost = words.money(day.cost_usd, day.cost_is_estimate, day.unpriced_runs > 0)
    return [day.date, str(day.landed), str(day.runs), cost, words.duration(day.limit_seconds)]
