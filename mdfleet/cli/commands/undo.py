from __future__ import annotations

import click

from mdfleet.api import steering
from mdfleet.api.fleet import Fleet
from mdfleet.api.tasks import state_of
from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@click.option("--last", is_flag=True, help="Revert only its latest follow-up, and keep the work before that.")
@common.json_option
def undo(task_id: str, last: bool, as_json: bool) -> None:
    """Revert a landed task and its follow-ups, through the merge queue.

    The revert is checked like any other work. An agent is run only if it conflicts or fails.

    \b
      mdfleet undo list-orders
      mdfleet undo list-orders --last
    """
    session = common.open_user_session()
    fleet = Fleet.from_session(session)
    revert = fleet.undo(task_id, last=last)
    if as_json:
        common.print_json(revert)
        return
    common.say(f"Filed {revert.id}, which reverts {revert.reverts}.")
    for line in steering.describe_commits(session, revert):
        common.say(f"  {line}")
    for dependent in revert.dependents:
        state = state_of(session, dependent)
        if state == "done":
            common.say(f"  {dependent} depends on it; it has landed, and stays")
        else:
            common.say(f"  {dependent} depends on it; it is in {state}/")
    common.remind_to_run(fleet)
