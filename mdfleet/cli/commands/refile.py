from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@click.argument("task_id", metavar="ID")
@common.json_option
def refile(task_id: str, as_json: bool) -> None:
    """File a cancelled task again, under its old id.

    It starts afresh, and its agent is told where the earlier work is.

    \b
      mdfleet refile list-orders
    """
    fleet = common.open_user_fleet()
    task = fleet.refile(task_id)
    common.print_result(task, as_json, f"{task.id} is back in todo/.")
    common.remind_to_run(fleet)
