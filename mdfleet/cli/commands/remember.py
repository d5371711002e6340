from __future__ import annotations

import click

from mdfleet.cli import common
from mdfleet.errors import MdfleetError
from mdfleet.store.run_folder import AgentRequest


@click.command()
@click.argument("fact", nargs=-1, required=True)
def remember(fact: tuple[str, ...]) -> None:
    """Add a line to the memory that later tasks in this lane get.

    \b
      mdfleet remember "Handlers are registered in routes.py, not by decorator"
    """
    run = common.require_run()
    lane = common.open_session().board.require(run.task_id).task.lane
    if lane is None:
        raise MdfleetError("this task is in no lane", f"Write it in {run.path}/KNOWLEDGE.md instead.")
    run.post(AgentRequest("remember", common.required_text(fact), lane))
    common.say(f"Noted for lane {lane}.")
