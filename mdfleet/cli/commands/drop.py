from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@click.argument("trial")
@common.json_option
def drop(task_id: str, trial: str, as_json: bool) -> None:
    """Take one gain out of an experiment, and measure the rest again.

    TRIAL is the number of a trial that was kept. If its gain has landed, the removal goes through the merge queue.

    \b
      mdfleet drop raise-accuracy 7
    """
    fleet = common.open_user_fleet()
    task = fleet.drop(task_id, trial)
    message = f"{task.id} will drop that gain, and measure the rest again"
    if task.state == "blocked":
        message += ", once it is resumed"
    common.print_result(task, as_json, f"{message}.")
    common.remind_to_run(fleet)
