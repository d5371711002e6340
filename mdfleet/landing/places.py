"""Each task's place in its merge queue, for the user to see."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.landing.candidate import work_of
from mdfleet.landing.slots import Slot
from mdfleet.landing.verdicts import Verdicts
from mdfleet.store.merge_progress import Place
from mdfleet.store.task_file import TaskFile


def of(waiting: Sequence[TaskFile], running: Sequence[Slot], verdicts: Verdicts) -> dict[str, Place]:
    suspects = {work for group in verdicts.suspect_groups() for work in group}
    oldest_check = {work: slot for slot in reversed(running) for work in slot.works}
    places = {}
    for number, task_file in enumerate(waiting, start=1):
        work = work_of(task_file)
        slot = oldest_check.get(work)
        places[task_file.id] = Place(
            number,
            len(waiting),
            checking_since=slot.since if slot else None,
            checked_with=len(slot.batch) - 1 if slot else 0,
            is_suspect=work in suspects,
            has_passed=work in verdicts.passed,
        )
    return places
