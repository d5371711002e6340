"""An instance's id is its template's name with the local time of its filing, as in `deps-20270104-0200`."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime

_STAMP = "%Y%m%d-%H%M"


def new(name: str, now: float, is_taken: Callable[[str], bool]) -> str:
    """A second instance within one minute, or in a repeated hour, ends in `-2`."""
    first = f"{name}-{datetime.fromtimestamp(now).strftime(_STAMP)}"
    task_id = first
    number = 1
    while is_taken(task_id):
        number += 1
        task_id = f"{first}-{number}"
    return task_id


def time_of(task_id: str, name: str) -> float | None:
    """When the task was filed, or None if it is no instance of the template `name`."""
    if not task_id.startswith(name):
        return None
    match = re.fullmatch(r"-(\d{8}-\d{4})(?:-\d+)?", task_id.removeprefix(name))
    if not match:
        return None
    try:
        return datetime.strptime(match[1], _STAMP).timestamp()
    except ValueError:
        return None
