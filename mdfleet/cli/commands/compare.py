"""The `compare` command."""

from __future__ import annotations

import click

from mdfleet import words
from mdfleet.api.comparisons import Comparison, ComparisonEntry, EntryDiff
from mdfleet.cli import common

_HEADINGS = ("#", "AGENT", "CHECK", "DIFF", "TOKENS", "COST", "TIME")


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
    if agent is None:
        _print_comparison(fleet.compare(task_id), as_json)
    else:
        _print_entry(fleet.entry_diff(task_id, agent), as_json)


def _print_comparison(comparison: Comparison, as_json: bool) -> None:
    if as_json:
        common.print_json(comparison)
        return

    from mdfleet.cli.render import tables

    tables.show(tables.table(_HEADINGS, map(_cells, comparison.entries), wrap=["AGENT"]))
    for entry in comparison.entries:
        common.say(f"\n{entry.label}")
        for line in (entry.ref, words.one_line(entry.summary or "", 300), words.one_line(entry.note or "", 500)):
            if line:
                common.say(f"  {line}")
    if comparison.awaits_pick:
        common.say(f"\nLand one with: mdfleet pick {comparison.id} AGENT")


def _cells(entry: ComparisonEntry) -> list[str]:
    label = entry.label
    if entry.picked:
        label += " (picked)"
    size = "none"
    if entry.files:
        size = f"+{entry.added} -{entry.removed} in {words.plural(entry.files, 'file')}"
    tokens = "unknown" if entry.tokens is None else words.short_count(entry.tokens)
    time = "none" if entry.seconds is None else words.duration(entry.seconds)
    return [str(entry.number), label, entry.check or "not yet", size, tokens, _cost(entry), time]


def _cost(entry: ComparisonEntry) -> str:
    if entry.cost_usd is None:
        return "unknown"
    if entry.cost_is_estimate:
        return f"~{words.dollars(entry.cost_usd)}"
    return words.dollars(entry.cost_usd)


def _print_entry(entry: EntryDiff, as_json: bool) -> None:
    if as_json:
        common.print_json(entry)
    elif entry.diff:
        common.print_diff(entry.diff)
    elif entry.check:
        common.warn(f"{entry.label} has changed nothing.")
    else:
        common.warn(f"{entry.label} has changed nothing yet.")
