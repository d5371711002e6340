from __future__ import annotations

import os

import click

from mdfleet.cli import common, verdict


@click.command()
@common.queue_option
@common.id_argument
@click.argument("more_words", metavar="", nargs=-1)
@click.option("--doubt", metavar="TEXT", default="", help="For a reviewer: what the user should still look at.")
@click.option("--note", metavar="TEXT", default="", help="A remark to keep, which does not change the approval.")
@common.json_option
def approve(task_id: str, more_words: tuple[str, ...], doubt: str, note: str, as_json: bool) -> None:
    """Say yes to a task's plan, review or decision.

    Unlike `answer ID yes`, this refuses a task that is waiting for anything else. A reviewer, inside its run, gives its
    reasons in place of the ID; - reads them from standard input.

    \b
      mdfleet approve list-orders
      mdfleet approve "It handles the empty list, and a test shows that"    # inside a review
    """
    if os.environ.get("MDFLEET_RUN"):
        if note:
            raise click.UsageError("A reviewer gives its reasons in place of the ID, and not with --note.")
        verdict.post("approve", (task_id, *more_words), as_json, doubt)
        return
    if more_words or doubt:
        raise click.UsageError("Give one ID, and nothing after it.")
    fleet = common.open_user_fleet()
    task = fleet.approve(task_id, note=note)
    common.print_result(task, as_json, f"Approved {task.id}.")
    common.remind_to_run(fleet)
