from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from mdfleet.cli import common

if TYPE_CHECKING:
    from mdfleet.api.recurring import RecurringTask


@click.command()
@common.queue_option
@common.json_option
def recurring(as_json: bool) -> None:
    """List the recurring tasks, with their next times.

    A recurring task is a task's file in the queue's recurring/ folder, with a schedule among its keys:

    \b
      every: weekdays 02:00    or 6h, or a cron line
      when: COMMAND            optional: file the task only if this exits with 0

    \b
      mdfleet recurring
      mdfleet recurring --json
    """
    fleet = common.open_fleet()
    tasks = fleet.recurring()
    if as_json:
        common.print_json(tasks)
    elif tasks:
        _print_tasks(tasks)
        if not fleet.running and any(task.next for task in tasks):
            common.say("\nNo supervisor is running, so nothing is filed. `mdfleet start` starts one.")
    else:
        folder = fleet.queue / "recurring"
        common.say(f"No recurring tasks. Put a task's file with a key like `every: weekdays 02:00` into {folder}/.")


def _print_tasks(tasks: list[RecurringTask]) -> None:
    from mdfleet.cli.render import tables

    rows = []
    for task in tasks:
        last = f"{task.last_task} ({task.last_state})" if task.last_task else ""
        rows.append([task.name, task.every or "", _next(task), last])
    tables.show(tables.table(["NAME", "EVERY", "NEXT", "LAST FILED"], rows, wrap=["EVERY", "NEXT", "LAST FILED"]))
    skipped = [task for task in tasks if task.skipped and task.skipped != task.error]
    common.print_section("Skipped", [f"{task.name}, {_time(task.skipped_at)}: {task.skipped}" for task in skipped])
    common.print_section("Errors", [f"{task.path}: {task.error}" for task in tasks if task.error])


def _next(task: RecurringTask) -> str:
    return task.status or _time(task.next) or "never; see its error"


def _time(timestamp: float | None) -> str:
    if timestamp is None:
        return ""
    return datetime.fromtimestamp(timestamp).strftime("%a %Y-%m-%d %H:%M")
