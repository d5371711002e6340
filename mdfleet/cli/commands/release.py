from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@common.json_option
def release(task_id: str, as_json: bool) -> None:
    """Give a claimed task back, keeping the work so far.

    \b
      mdfleet release list-orders
    """
    task = common.open_user_fleet().release(task_id)
    common.print_result(task, as_json, f"{task.id} is back in todo/.")
