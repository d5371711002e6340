"""The hint for a task in `todo/` that has the key `every`. Such a task runs once, like any other."""

from __future__ import annotations

from collections.abc import Iterable

from mdfleet.errors import BadInput
from mdfleet.model.task import Task
from mdfleet.recurring import every


def hints(tasks: Iterable[Task]) -> dict[str, BadInput]:
    """By task id. A value that is no schedule is the user's own."""
    found = {}
    for task in tasks:
        if task.every and _is_schedule(task.every):
            cause = f"{task.id} has the key `every`, but a task in todo/ runs only once"
            found[task.id] = BadInput(cause, f"To repeat it, save its text as recurring/{task.id}.md.")
    return found


def _is_schedule(text: str) -> bool:
    try:
        every.parse(text)
    except BadInput:
        return False
    return True
