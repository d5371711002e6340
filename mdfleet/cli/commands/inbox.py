from __future__ import annotations

import click

from mdfleet.cli import common
from mdfleet.store.run_folder import describe_edit


@click.command()
@common.json_option
def inbox(as_json: bool) -> None:
    """Print the notes and edits that have come since you last looked.

    In an experiment's trial, it also prints what the other trials are trying.

    \b
      mdfleet inbox
    """
    from mdfleet.runs import trial_run
    from mdfleet.runs.workspace import hide_repo_path
    from mdfleet.store.attachments.delivery import RunAttachments

    run = common.require_run()
    board = common.open_session().board
    task_file = board.require(run.task_id)
    text = task_file.text()
    attachments = RunAttachments(board, task_file, text, run)
    unread = hide_repo_path(attachments.relink(describe_edit(run.shown_text, text)))
    messages = [unread] if unread else []
    step = task_file.record.step
    if step and step.trial:
        messages.append(trial_run.describe_others(board, step, run) or "No other trial is under way.")
    common.print_result(messages, as_json, "\n\n".join(messages) or "No new messages.")
    run.shown_text = text
