from __future__ import annotations

import click

from mdfleet.api import supervision
from mdfleet.api.fleet import Fleet
from mdfleet.cli import common


@click.command()
@common.queue_option
@common.optional_id_argument
@common.json_option
def pause(task_id: str | None, as_json: bool) -> None:
    """Start no new runs, or pause one task.

    Runs that are under way finish and land, and the pause holds across restarts. With an ID, that task alone is
    stopped and moved to blocked/, and its work is kept.

    \b
      mdfleet pause
      mdfleet pause list-orders
    """
    session = common.open_user_session()
    fleet = Fleet.from_session(session)
    if task_id is not None:
        task = fleet.pause(task_id)
        common.print_result(task, as_json, f"Paused {task.id}. `mdfleet resume {task.id}` lets it go on.")
    elif as_json:
        common.print_json(fleet.pause())
    else:
        supervision.pause(session)  # `fleet.pause` would read the whole queue, and fail if its settings are broken.
        common.say("Paused. `mdfleet resume` lets it go on.")
