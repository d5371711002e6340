"""The part of "Needs you" that is read from `recurring/`: files that are invalid, and turns that are held back."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.model.states import State
from mdfleet.recurring import survey
from mdfleet.recurring.survey import Recurrence
from mdfleet.reports.commands import task_command
from mdfleet.reports.need import Kind, Need
from mdfleet.store.view import View

# A turn may wait this many seconds for a slow task, or for a supervisor that a timer starts, before that is told.
_PATIENCE = 3600.0


def collect(view: View) -> Iterator[Need]:
    now = view.snapshot.now
    for recurrence in survey.take(view.board, view.snapshot).recurrences:
        template = recurrence.template
        if view.supervisor and template.is_being_edited(view.snapshot.config.settings.settle, now):
            continue
        if template.error:
            cause = f"{template.place} files nothing: {template.error.cause}"
            yield Need.of(Kind.FILE, None, cause, template.error.fix or "Correct the file.")
        elif recurrence.held_by:
            yield from _held(view, recurrence, recurrence.held_by)
        elif recurrence.due and recurrence.due + _PATIENCE < now and not view.supervisor:
            cause = f"{template.place} has been due since {words.local_time(recurrence.due)}, and no supervisor runs"
            yield Need.of(Kind.SUPERVISOR, None, cause, "Start one with `mdfleet start`.")


def _held(view: View, recurrence: Recurrence, task_id: str) -> Iterator[Need]:
    template = recurrence.template
    assert template.schedule and recurrence.due
    patient_until = max(recurrence.due + _PATIENCE, template.schedule.after(recurrence.due))
    if view.board.record(task_id).state is State.BLOCKED or view.snapshot.now > patient_until:
        since = words.local_time(recurrence.due)
        cause = f"{template.place} has been due since {since}, but its last task, {task_id}, is not finished"
        yield Need.of(Kind.DEPENDENCY, task_id, cause, f"See to that task, or run `{task_command('cancel', task_id)}`.")
