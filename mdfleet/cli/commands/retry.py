from __future__ import annotations

import click

from mdfleet.api.keys import RETRY_KEYS
from mdfleet.cli import common
from mdfleet.cli.key_options import key_options


@click.command()
@common.queue_option
@common.ids_argument
@key_options(RETRY_KEYS)
@common.json_option
def retry(task_ids: tuple[str, ...], as_json: bool, **keys: str | None) -> None:
    """Run a task again, with fresh attempts.

    An unfinished task keeps its work. Flags are written into its frontmatter.
    An experiment goes on with its history, up to the limits that it has then.

    \b
      mdfleet retry list-orders
      mdfleet retry list-orders --model opus --budget '$10'
      mdfleet retry raise-accuracy --trials 200
    """
    fleet = common.open_user_fleet()
    tasks = fleet.retry_many(task_ids, **keys)
    if as_json:
        common.print_json_for_ids(tasks, task_ids)
    else:
        for task in tasks:
            common.say(f"{task.id} is back in todo/.")
    common.remind_to_run(fleet)
