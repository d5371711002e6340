"""The `resume` command."""

from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.optional_id_argument
@common.json_option
def resume(task_id: str | None, as_json: bool) -> None:
    """Go on after a pause, or resume one paused task.

    Without an ID, this also ends the cooldown of every account.

    \b
      mdfleet resume
      mdfleet resume list-orders
    """
    fleet = common.open_user_fleet()
    if task_id is None:
        common.print_result(fleet.resume(), as_json, "Resumed.")
    else:
        task = fleet.resume(task_id)
        common.print_result(task, as_json, f"{task.id} is back in todo/.")
    common.remind_to_run(fleet)
