from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@common.json_option
def approve(task_id: str, as_json: bool) -> None:
    """Say yes to a task's plan, review or decision.

    Unlike `answer ID yes`, this refuses a task that is waiting for anything else.

    \b
      mdfleet approve list-orders
    """
    fleet = common.open_user_fleet()
    task = fleet.approve(task_id)
    common.print_result(task, as_json, f"Approved {task.id}.")
    common.remind_to_run(fleet)
