"""The operation that lists the recurring tasks."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.api.session import Session
from mdfleet.recurring import survey
from mdfleet.recurring.survey import Recurrence
from mdfleet.store import control
from mdfleet.store.view import View


@dataclass(frozen=True)
class RecurringTask:
    """A file in `recurring/`. Times are Unix times."""

    name: str
    title: str
    path: str  # within the queue
    every: str | None
    when: str | None
    next: float | None  # It is in the past if the turn is overdue, and None if the file is invalid or switched off.
    status: str | None  # why an overdue turn waits, or which key switches the file off
    last_task: str | None  # the id of the last task that was filed
    last_state: str | None  # todo, doing, blocked, done or cancelled
    skipped: str | None  # why the last turn filed nothing
    skipped_at: float | None
    error: str | None  # what is wrong with the file or its `when`, and the fix


def list_recurring(session: Session) -> list[RecurringTask]:
    session.require_queue()
    view = View(session.board)
    return [_describe(view, recurrence) for recurrence in survey.take(view.board, view.snapshot).recurrences]


def _describe(view: View, recurrence: Recurrence) -> RecurringTask:
    template = recurrence.template
    skip = recurrence.history.skip
    last_task = next(reversed(recurrence.history.instances), None)
    error = template.error or recurrence.trouble
    return RecurringTask(
        name=template.name,
        title=template.task.title if template.task else template.name,
        path=template.place,
        every=words.one_line(template.every) or None,
        when=template.when,
        next=recurrence.due,
        status=_status(view, recurrence),
        last_task=last_task,
        last_state=last_task and _state(view, last_task),
        skipped=skip.why if skip else None,
        skipped_at=skip.time if skip else None,
        error=str(error) if error else None,
    )


def _state(view: View, task_id: str) -> str:
    task_file = view.board.get(task_id)
    if task_file:
        return task_file.state.value
    return "cancelled" if view.board.is_missing(task_id) else "done"


def _status(view: View, recurrence: Recurrence) -> str | None:
    if recurrence.template.switched_off_by:
        return f"switched off by `{recurrence.template.switched_off_by}`"
    if recurrence.held_by:
        return f"due; waits for {recurrence.held_by} to finish"
    if not recurrence.is_due(view.snapshot.now):
        return None
    if control.read(view.board.layout).paused_by:
        return "due; waits while the fleet is paused"
    if not view.supervisor:
        return "due; waits for a supervisor"
    return "due"
