from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@click.argument("to", metavar="LANE|ID", shell_complete=common.complete_id)
@click.argument("text", nargs=-1, required=True)
@click.option("--wait", is_flag=True, help="Inside a run: park until the lane's task has landed, and get its reply.")
@click.option("--task", "to_task", is_flag=True, help="Send to the task, where a lane has the same name.")
@common.json_option
def send(to: str, text: tuple[str, ...], wait: bool, to_task: bool, as_json: bool) -> None:
    """Ask a lane for a change, or give a task a note.

    A request to a lane becomes a task in that lane. A note reaches its agent through `mdfleet inbox`, and before
    its work lands at the latest.

    \b
      mdfleet send db "Add an index on orders.created" --wait
      mdfleet send list-orders "Make it 100 a page"
    """
    task = common.open_fleet().send(to, common.text_argument(text), task=to_task, wait=wait)
    common.print_result(task, as_json, task.id if task.filed else f"Sent to {task.id}.")
