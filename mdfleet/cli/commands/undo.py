from __future__ import annotations

import click

from mdfleet.api.fleet import Fleet
from mdfleet.api.tasks import state_of
from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@common.json_option
def undo(task_id: str, as_json: bool) -> None:
    """Revert a landed task, through the merge queue.

    The revert is checked like any other work. An agent is run only if it conflicts or fails.

    \b
      mdfleet undo list-orders
    """
    session = common.open_user_session()
    fleet = Fleet.from_session(session)
    revert = fleet.undo(task_id)
    if as_json:
        common.print_json(revert)
        return
    common.say(f"Filed {revert.id}, which reverts {revert.reverts}.")
    for dependent in revert.dependents:
        state = state_of(session, dependent)
        if state == "done":
            common.say(f"  {dependent} depends on it; it has landed, and stays")
        else:
            common.say(f"  {dependent} depends on it; it is in {state}/")
    common.remind_to_run(fleet)
