from __future__ import annotations

import click

from mdfleet.api import supervision
from mdfleet.api.fleet import Fleet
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
    session = common.open_user_session()
    fleet = Fleet.from_session(session)
    if task_id is not None:
        task = fleet.resume(task_id)
        common.print_result(task, as_json, f"{task.id} is back in todo/.")
    elif as_json:
        common.print_json(fleet.resume())
    else:
        supervision.resume(session)  # `fleet.resume` would read the whole queue, and fail if its settings are broken.
        common.say("Resumed.")
    common.remind_to_run(fleet)
