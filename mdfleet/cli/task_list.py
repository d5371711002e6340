"""Prints a list of tasks, for `tasks` and `ready`."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.api.tasks import TaskInfo
from mdfleet.cli.common import say

_STATE_ORDER = ("doing", "blocked", "todo", "done")


def print_table(tasks: Sequence[TaskInfo], if_empty: str) -> None:
    """Print the tasks grouped by folder, and in their given order within each folder."""
    if not tasks:
        say(if_empty)
        return

    from mdfleet.cli.render import tables

    grouped = sorted(tasks, key=lambda task: _STATE_ORDER.index(task.state))
    tables.show(tables.task_table(vars(task) for task in grouped))
