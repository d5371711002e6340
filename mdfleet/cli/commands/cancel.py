from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.ids_argument
@common.json_option
def cancel(task_ids: tuple[str, ...], as_json: bool) -> None:
    """Stop a task and delete its file. Its work stays on a ref.

    \b
      mdfleet cancel list-orders
    """
    tasks = common.open_user_fleet().cancel_many(task_ids)
    if as_json:
        common.print_json_for_ids(tasks, task_ids)
        return
    for task in tasks:
        if task.state:
            common.say(f"Cancelled the new work on {task.id}. What it landed before stays, so it is back in done/.")
        elif task.ref:
            common.say(f"Cancelled {task.id}; any work stays on {task.ref}.")
        else:
            common.say(f"Cancelled {task.id}; it had not started.")
