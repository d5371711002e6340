from __future__ import annotations

from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli import common

if TYPE_CHECKING:
    from mdfleet.api.lanes import LaneMap


@click.group(invoke_without_command=True)
@common.queue_option
@common.json_option
def lanes(as_json: bool) -> None:
    """Show who owns, holds and waits for which paths.

    \b
      mdfleet lanes
      mdfleet lanes suggest --dry-run
    """
    if click.get_current_context().invoked_subcommand:
        return
    lane_map = common.open_fleet().lanes()
    if as_json:
        common.print_json(lane_map)
    else:
        _print_map(lane_map)


def _print_map(lane_map: LaneMap) -> None:
    from mdfleet.cli.render import tables

    if lane_map.lanes:
        rows = []
        for lane in lane_map.lanes:
            lists = [words.listing(items, 8) for items in (lane.owns, lane.holders, lane.waiters)]
            rows.append([lane.name, lane.agent or "", *lists])
        tables.show(tables.table(["LANE", "AGENT", "OWNS", "HELD BY", "WAITING"], rows, ["OWNS", "HELD BY", "WAITING"]))
    else:
        common.say("No lanes. `mdfleet lanes suggest` drafts some.")
    common.print_section("Held", [f"{holder.id}: {words.listing(holder.paths, 8)}" for holder in lane_map.holders])
    common.print_section("Waiting", [f"{waiter.id}: {waiter.why}" for waiter in lane_map.waiters])
    overlaps = [f"{' and '.join(pair.lanes)}: {' meets '.join(pair.patterns)}" for pair in lane_map.overlaps]
    common.print_section("Overlaps", overlaps)
    if lane_map.unowned:
        common.print_section("Unowned", [words.listing(lane_map.unowned, 40)])


@lanes.command()
@common.queue_option
@click.option("--dry-run", is_flag=True, help="Print the drafts and write nothing.")
@common.json_option
def suggest(dry_run: bool, as_json: bool) -> None:
    """Draft lane files from the layout and from which files change together.

    Lanes that exist are left alone. A lane binds only the tasks that name it.
    """
    from mdfleet.api import lanes as lanes_api

    suggestions = lanes_api.suggest(common.open_user_session(), dry_run)
    if as_json:
        common.print_json(suggestions)
        return
    verb = "Would write" if dry_run else "Wrote"
    for lane in suggestions.lanes:
        common.say(f"{verb} lanes/{lane.name}.md: {words.listing(lane.owns, 8)}")
    if suggestions.lanes:
        common.say("Edit them to taste; their text goes to each task in the lane.")
    else:
        common.say("Nothing to add.")
    if suggestions.shared:
        shared = words.listing(suggestions.shared, 10)
        common.say(f"No one lane could own these, so consider them for `shared`: {shared}")


@lanes.command()
@common.queue_option
@click.argument("name")
def remove(name: str) -> None:
    """Remove a lane. Deleting its file is not enough: that could be an accident, so its last contents stay in use."""
    from mdfleet.api import lanes as lanes_api

    common.say(f"Removed lane {lanes_api.remove(common.open_user_session(), name)}.")
