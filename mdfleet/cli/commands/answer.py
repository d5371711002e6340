from __future__ import annotations

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@click.argument("text", nargs=-1, required=True)
@click.option("--feedback", is_flag=True, help="Never take TEXT for a yes or a no.")
@click.option("--note", metavar="TEXT", default="", help="A remark to keep, which does not change the answer.")
@common.json_option
def answer(task_id: str, text: tuple[str, ...], feedback: bool, note: str, as_json: bool) -> None:
    """Answer a blocked task, as typing in its file does.

    \b
      mdfleet answer list-orders "Use Postgres"
      mdfleet answer list-orders yes      # approve a plan or a review
    """
    fleet = common.open_user_fleet()
    task = fleet.answer(task_id, common.text_argument(text), feedback=feedback, note=note)
    if task.state is None:
        common.print_result(task, as_json, f"Dropped {task.id}.")
        return
    common.print_result(task, as_json, f"Answered {task.id}.")
    common.remind_to_run(fleet)
