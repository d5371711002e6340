"""The recurring topic: files in `recurring/` that file nothing, and tasks that seem meant to be there."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.inventory import Inventory
from mdfleet.recurring import misplaced, survey
from mdfleet.store.board_snapshot import BoardSnapshot


def findings(inventory: Inventory) -> Iterator[Finding]:
    board = inventory.board
    if board is None or inventory.load_error:
        return
    for hint in misplaced.hints(task_file.task for task_file in inventory.scan.task_files.values()).values():
        yield Finding.from_error(hint, WARNING)

    for recurrence in survey.take(board, BoardSnapshot(board)).recurrences:
        template = recurrence.template
        if template.error:
            yield Finding.from_error(template.error, PROBLEM, about=template.place)
        elif recurrence.trouble:
            yield Finding(WARNING, f"{template.place}: {recurrence.trouble}", "It is tried again at the next turn.")
        elif recurrence.due:
            yield Finding(OK, f"{template.place} is due at {words.local_time(recurrence.due)}")
