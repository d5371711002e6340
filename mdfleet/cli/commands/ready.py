from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.limit_option
@common.json_option
def ready(limit: int | None, as_json: bool) -> None:
    """List the tasks that could start now, in scheduling order.

    \b
      mdfleet ready --json --limit 20
    """
    tasks = common.open_fleet().ready(limit)
    if as_json:
        common.print_json(tasks)
    else:
        common.print_tasks(tasks, if_empty="No task is ready.")
