from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@click.argument("agent")
@common.json_option
def pick(task_id: str, agent: str, as_json: bool) -> None:
    """Land one entry of a comparison. The others stay on refs.

    AGENT is an entry's label or number, or one of cheapest, fastest and smallest.

    \b
      mdfleet pick list-orders claude:opus
      mdfleet pick list-orders smallest
    """
    fleet = common.open_user_fleet()
    task = fleet.pick(task_id, agent)
    message = f"Picked {task.picked} for {task.id}."
    if not task.passes:
        message += f" Its result was: {task.check}."
    common.print_result(task, as_json, message)
    common.remind_to_run(fleet)
