"""What each merge queue is doing, for `tasks`, `watch` and the dashboard to show."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """Where one task stands in its merge queue."""

    number: int  # the first in line is 1
    length: int  # how many tasks are in the line
    checking_since: float | None = None  # when the oldest running check of a commit with its work began
    checked_with: int = 0  # how many other tasks' work is in that commit
    is_suspect: bool = False  # it is in a batch that has failed, and the culprit is being looked for
    has_passed: bool = False  # it only waits for work below it
