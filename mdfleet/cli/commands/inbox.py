"""The `inbox` command, for an agent inside a run."""

from __future__ import annotations

import click

from mdfleet.cli import common
from mdfleet.store.run_folder import news


@click.command()
@common.json_option
def inbox(as_json: bool) -> None:
    """Print the notes and edits that have come since you last looked.

    \b
      mdfleet inbox
    """
    from mdfleet.runs.workspace import for_agent
    from mdfleet.store.attachments.delivery import Delivered

    run = common.require_run()
    board = common.open_board()
    task_file = board.require(run.task_id)
    text = task_file.text()
    attachments = Delivered(board, task_file, text, run)
    unread = for_agent(attachments.relink(news(run.shown, text)))
    if unread:
        common.print_result([unread], as_json, unread)
    else:
        common.print_result([], as_json, "No new messages.")
    run.shown = text
