from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@common.json_option
def finish(task_id: str, as_json: bool) -> None:
    """End an experiment now, and land its gains.

    Running trials are cut short. The final measurement is still made, and you are asked if the gain is in doubt.

    \b
      mdfleet finish raise-accuracy
    """
    fleet = common.open_user_fleet()
    task = fleet.finish(task_id)
    when = "now"
    if not fleet.running:
        when = "once a supervisor runs"
    message = f"{task.id} starts no more trials. Its gains get their final measurement {when}, and then land."
    common.print_result(task, as_json, message)
    common.remind_to_run(fleet)
