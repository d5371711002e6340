from __future__ import annotations

import sys

import click

from mdfleet.cli import common


@click.command()
@common.queue_option
@common.optional_id_argument
@common.json_option
def claim(task_id: str | None, as_json: bool) -> None:
    """Take a ready task to do yourself, and print its worktree.

    Exits with 3 if no task is ready. The claim lasts until `done --task` or `release`, and takes no slot.

    \b
      cd "$(mdfleet claim)"
      mdfleet claim list-orders --json
    """
    task = common.open_user_fleet().claim(task_id)
    if as_json:
        common.print_json(task)
    if task is None:
        common.warn("No task is ready; `mdfleet tasks` says why.")
        sys.exit(common.NOTHING_TO_DO)
    if not as_json:
        common.say(task.worktree or "")
        common.warn(f"Claimed {task.id}: {task.title}")
        common.warn(f'Hand it in with: mdfleet done --task {task.id} "summary"')
