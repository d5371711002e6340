"""What each merge queue is doing, for `tasks`, `watch` and the dashboard to show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from mdfleet import words


class Stage(StrEnum):
    WAITING = "waiting"
    CHECKING = "checking"
    PASSED = "passed"


@dataclass(frozen=True)
class Place:
    """Where one task stands in its merge queue."""

    number: int  # the first in line is 1
    length: int  # how many tasks are in the line
    checking_since: float | None = None  # when the oldest running check of a commit with its work began
    checked_with: int = 0  # how many other tasks' work is in that commit
    is_suspect: bool = False  # it is in a batch that has failed, and the culprit is being looked for
    has_passed: bool = False  # it has passed in some batch, and may yet be checked again on the commit that lands
    has_landed: bool = False  # `recheck` has let it land over other commits, and the result is being checked

    @property
    def stage(self) -> Stage:
        if self.checking_since is not None:
            return Stage.CHECKING
        if self.has_passed:
            return Stage.PASSED
        return Stage.WAITING

    def describe(self, now: float) -> str:
        """Say where the task stands, as in "3 of 12: being checked for 14s, with 7 others"."""
        position = f"{self.number} of {self.length}"
        if self.stage is Stage.PASSED:
            return f"{position}: passed; waits for other work"
        activity = "waits for a check"
        if self.checking_since is not None:
            activity = f"being checked for {words.duration(now - self.checking_since)}"
            if self.checked_with:
                activity += f", with {words.plural(self.checked_with, 'other')}"
        if self.has_landed:
            activity = f"landed; the result is {activity}"
        if self.is_suspect:
            activity += "; a suspect in a failed batch"
        return f"{position}: {activity}"


def line_up(handed_in: Sequence[str], known: Mapping[str, Place]) -> dict[str, Place]:
    """Give a place to each task that is `handed_in` now, from the places that its merge queue last told of.

    Tasks may have come and gone since. Those that have come go to the back, in the order given.
    """
    line = sorted((task_id for task_id in handed_in if task_id in known), key=lambda task_id: known[task_id].number)
    line += [task_id for task_id in handed_in if task_id not in known]
    places = {}
    for number, task_id in enumerate(line, start=1):
        place = known.get(task_id) or Place(number, len(line))
        places[task_id] = replace(place, number=number, length=len(line))
    return places
