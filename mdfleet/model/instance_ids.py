"""The ids of a recurring task's instances: its name and the local time of filing, as in `deps-20270104-0200`."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime

_STAMP = "%Y%m%d-%H%M"
_ID = re.compile(r"(?P<name>.+)-(?P<stamp>\d{8}-\d{4})(?:-\d+)?")


def new(name: str, now: float, is_taken: Callable[[str], bool]) -> str:
    """A second instance within one minute, or in a repeated hour, ends in `-2`."""
    first = f"{name}-{datetime.fromtimestamp(now).strftime(_STAMP)}"
    task_id = first
    number = 1
    while is_taken(task_id):
        number += 1
        task_id = f"{first}-{number}"
    return task_id


def name_of(task_id: str) -> str | None:
    """The recurring task's name, or None if the id is not of this form."""
    match = _ID.fullmatch(task_id)
    if not match:
        return None
    return match["name"]


def time_of(task_id: str, name: str) -> float | None:
    """When the task was filed, or None if it is no instance of the recurring task `name`."""
    match = _ID.fullmatch(task_id)
    if not match or match["name"] != name:
        return None
    try:
        return datetime.strptime(match["stamp"], _STAMP).timestamp()
    except ValueError:
        return None
