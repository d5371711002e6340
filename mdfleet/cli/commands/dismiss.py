from __future__ import annotations

import click

from mdfleet import words
from mdfleet.cli import common


@click.command()
@common.queue_option
@common.optional_id_argument
@common.json_option
def dismiss(task_id: str | None, as_json: bool) -> None:
    """Take what you have looked at off "Needs you".

    This is for trouble that mdfleet cannot see the end of. Whatever else is listed stays until its cause is gone.

    \b
      mdfleet dismiss
      mdfleet dismiss list-orders
    """
    fleet = common.open_user_fleet()
    dismissed = fleet.dismiss(task_id)
    lines = [f"Dismissed: {words.one_line(need.cause, 4000)}" for need in dismissed]
    common.print_result(dismissed, as_json, "\n".join(lines) or "There is nothing to dismiss.")
