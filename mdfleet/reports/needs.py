"""The list "Needs you": everything that waits for the user now, however long ago it began.

Every face shows `collect`'s list. It is read from the disk alone, so it is the same with and without a supervisor.
"""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.budgets.accounts import Accounts
from mdfleet.budgets.disk import free_bytes
from mdfleet.budgets.shared import SharedBudgets
from mdfleet.model import graph
from mdfleet.model.states import Block, Phase, State
from mdfleet.reports import notice_needs, task_needs
from mdfleet.reports.need import Kind, Need
from mdfleet.store import control, supervisor_status
from mdfleet.store.audit.recovery import marker_path
from mdfleet.store.audit.repository import audit_lock
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View, awaiting_after_land
from mdfleet.system import files

_FULL_DISK = 2**20  # With fewer bytes than this, writes fail whatever `min_free_disk` says.


def collect(view: View) -> list[Need]:
    """The blocked tasks come first, then the trouble of the whole fleet, and then that of single tasks."""
    blocked = [task_needs.blocked(task) for task in unanswered(view)]
    found = [*_supervisor(view), *_pause_and_accounts(view), *_settings(view), *_disk(view), *_budgets(view)]
    found += task_needs.collect(view)
    found += _recurring(view)
    found += notice_needs.collect(view, found).values()
    if not any(need.kind is Kind.AUDIT for need in found):
        found += _audit(view)
    found.sort(key=lambda need: need.task is not None)
    return [*blocked, *dict.fromkeys(found)]


def questions(view: View) -> list[Json]:
    """The blocked tasks, ordered by `holds_up`: the number of tasks that wait for each, directly or not."""
    blocked = [task_file for task_file in view.unfinished() if task_file.state is State.BLOCKED]
    if not blocked:
        return []
    waits_for = {}
    for task_file in view.unfinished():
        record = task_file.record
        waits_for[task_file.id] = (*task_file.task.depends_on, *record.relations.awaits, *record.workflow.steps)
    holds_up = graph.dependent_counts(waits_for)

    described = []
    for task_file in blocked:
        answerable = task_file.record.question.kind is not Block.BROKEN
        described.append(
            view.describe(task_file) | {"holds_up": holds_up.get(task_file.id, 0), "answerable": answerable}
        )
    return sorted(described, key=lambda task: -task["holds_up"])


def unanswered(view: View) -> list[Json]:
    """The blocked tasks, except those with a typed answer that no supervisor has read yet."""
    return [task for task in questions(view) if task["status"] != "answered"]


def _supervisor(view: View) -> Iterator[Need]:
    layout = view.board.layout
    if view.supervisor:
        trouble = supervisor_status.trouble(layout, view.supervisor)
        if trouble:
            yield Need.of(Kind.SUPERVISOR, None, trouble.cause, trouble.fix)
        return

    trouble = supervisor_status.death(layout)
    stalled = [task_file.id for task_file in view.unfinished() if _needs_a_supervisor(view, task_file)]
    # An `after_land` that has failed is a need of its own.
    stalled += [
        each for each in awaiting_after_land(view.board) if not view.board.record(each).landing.after_land_tries
    ]
    if files.list_folder(layout.processes):
        death = trouble.cause if trouble else "A supervisor died"
        fix = "Run `mdfleet run` to go on with their work, or `mdfleet stop` to end them."
        yield Need.of(Kind.SUPERVISOR, None, f"{death}, and its agents may still be at work", fix)
    elif trouble:
        yield Need.of(Kind.SUPERVISOR, None, trouble.cause, trouble.fix)
    elif stalled:
        fix = f"`mdfleet run` goes on with {words.plural(len(stalled), 'task')}."
        yield Need.of(Kind.SUPERVISOR, None, "No supervisor is running", fix)


def _needs_a_supervisor(view: View, task_file: TaskFile) -> bool:
    if task_file.state is State.BLOCKED:
        return bool(task_file.answer)
    wait = view.snapshot.waits.get(task_file.id)
    if wait:  # The delay after a failure is short. A task with a later `not_before` needs nobody yet.
        return wait.until is not None and wait.until == task_file.record.attempts.retry_at
    return task_file.record.phase is not Phase.BY_HAND


def _pause_and_accounts(view: View) -> Iterator[Need]:
    asked = control.read(view.board.layout)
    if asked.paused_by:
        yield Need.of(Kind.PAUSE, None, f"Paused by {asked.paused_by}", "`mdfleet resume` lets it go on.")
    for account, cooldown in Accounts(view.board.layout).cooldowns.items():
        if cooldown.needs_a_person and cooldown.since >= asked.resumed:
            cause, fix = cooldown.summary(account), cooldown.fix
            yield Need.of(Kind.ACCOUNT, None, cause, f"{fix}.")


def _settings(view: View) -> Iterator[Need]:
    for problem in view.snapshot.config.problems:
        yield Need.of(Kind.SETTINGS, None, problem, "The file is read again once it is saved.")
    if not view.snapshot.config.settings.max_concurrent and _wanting_a_run(view):
        fix = "Raise it: `mdfleet config set max_concurrent=3`"
        yield Need.of(Kind.SETTINGS, None, "No task can start, because `max_concurrent` is 0", fix)


def _recurring(view: View) -> Iterator[Need]:
    if files.list_folder(view.board.layout.recurring):
        from mdfleet.reports import recurring_needs  # This import is late, since most queues have no such files.

        yield from recurring_needs.collect(view)


def _audit(view: View) -> Iterator[Need]:
    """A supervisor tells of its own audit commits. A command's commit that failed has left its marker behind."""
    layout = view.board.layout
    marker = files.signature(marker_path(layout))
    if view.supervisor or not marker or audit_lock(layout).is_held():
        return
    if marker == files.signature(marker_path(layout)):  # Otherwise a commit has ended in the meantime.
        cause = "The audit trail is behind, because its last commit failed or was cut short"
        yield Need.of(Kind.AUDIT, None, cause, "Run `mdfleet audit`, which tries again and shows any error.")


def _disk(view: View) -> Iterator[Need]:
    layout = view.board.layout
    if not layout.state_dir.is_dir():  # No supervisor has run yet.
        return
    free = free_bytes(layout)
    wanted = view.snapshot.config.settings.min_free_disk
    places = f"{layout.root} or {layout.home}"
    if free < wanted and _wanting_a_run(view):
        cause = f"Paused: less than {wanted // 2**20} MB of disk is free at {places}"
        yield Need.of(Kind.PAUSE, None, cause, "Free some space, or lower `min_free_disk`.")
    elif free < _FULL_DISK:
        yield Need.of(Kind.PAUSE, None, f"Paused: the disk is full at {places}", "Free some space.")


def _budgets(view: View) -> Iterator[Need]:
    """The budgets that tasks share. A task that has spent its own is blocked."""
    waiting = _wanting_a_run(view)
    budgets = SharedBudgets(view.board, view.snapshot.config.settings)
    if waiting and budgets.settings.daily_budget:
        budgets.load_today(view.snapshot.now)
        spent = budgets.day_is_spent(view.snapshot.now)
        if spent:
            cause, _, fix = spent.rpartition("; ")
            yield Need.of(Kind.BUDGET, None, f"Paused: {cause}", f"{fix}.")

    records = [task_file.record for task_file in waiting if not task_file.record.step]
    # A review that waits is held by the sponsor of the task that it reviews.
    steps = [task_file.record.step for task_file in waiting]
    records += [view.board.record(step.parent) for step in steps if step and step.is_review]
    sponsored = {record.relations.sponsor: record for record in records}
    for sponsor, record in sponsored.items():
        spent = budgets.sponsor_is_spent(record)
        if spent:
            cause, _, fix = spent.rpartition("; ")
            yield Need.of(Kind.BUDGET, sponsor, f"The tasks of {sponsor} wait: {cause}", f"{fix}.")


def _wanting_a_run(view: View) -> list[TaskFile]:
    """The tasks that would start now, if the fleet let them. They wait for no date and for no other task."""
    wanting = []
    for task_file in view.unfinished():
        wait = view.snapshot.waits.get(task_file.id)
        is_due = wait is None or not (wait.until or wait.tasks)
        if is_due and (task_file.state is State.TODO or task_file.record.phase is Phase.QUEUED):
            wanting.append(task_file)
    return wanting
