from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@click.argument("to", metavar="LANE|ID", shell_complete=common.complete_id)
@click.argument("text", nargs=-1, required=True)
@click.option("--wait", is_flag=True, help="Inside a run: park until the lane's task has landed, and get its reply.")
@click.option("--task", "to_task", is_flag=True, help="Send to the task, where a lane has the same name.")
@click.option("--now", is_flag=True, help="Interrupt the task's running agent, and resume it with the message.")
@common.json_option
def send(to: str, text: tuple[str, ...], wait: bool, to_task: bool, now: bool, as_json: bool) -> None:
    """Ask a lane for a change, or give a task a note or a follow-up.

    A request to a lane becomes a task in that lane. A note reaches its agent through `mdfleet inbox`, and before
    its work lands at the latest. A message to a task that is done is a follow-up, and lands as a further commit.

    \b
      mdfleet send db "Add an index on orders.created" --wait
      mdfleet send list-orders "Make it 100 a page"
      mdfleet send list-orders "Stop: use the existing paginator" --now
    """
    fleet = common.open_fleet()
    task = fleet.send(to, common.text_argument(text), task=to_task, wait=wait, now=now)
    if task.filed:
        common.print_result(task, as_json, task.id)
    elif task.sent_as == "note" and not now:
        common.print_result(task, as_json, f"Sent to {task.id}.")
    else:
        common.print_result(task, as_json, f"Sent to {task.id}. {task.effect}")
    if task.sent_as == "follow-up":
        common.remind_to_run(fleet)
