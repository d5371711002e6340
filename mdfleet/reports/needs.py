"""The report's "Needs you": everything that waits for the user now, however long ago it began."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mdfleet import words
from mdfleet.budgets.accounts import Accounts
from mdfleet.model import graph, markdown
from mdfleet.model.states import Block, Phase, State
from mdfleet.store import control
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View


class _Notice(NamedTuple):
    kind: str
    task: str | None
    text: str


def questions(view: View) -> list[Json]:
    """The blocked tasks, ordered by `holds_up`: the number of tasks that wait for each, directly or not."""
    waits_for = {}
    for task_file in view.unfinished():
        record = task_file.record
        waits_for[task_file.id] = (*task_file.task.depends_on, *record.relations.awaits, *record.workflow.steps)
    holds_up = graph.dependent_counts(waits_for)

    blocked = []
    for task_file in view.unfinished():
        if task_file.state is State.BLOCKED:
            task = view.describe(task_file)
            answerable = task_file.record.question.kind is not Block.BROKEN
            blocked.append(task | {"holds_up": holds_up.get(task_file.id, 0), "answerable": answerable})
    return sorted(blocked, key=lambda task: -task["holds_up"])


def unanswered(view: View) -> list[Json]:
    """The blocked tasks, except those with a typed answer that no supervisor has read yet."""
    return [task for task in questions(view) if task["status"] != "answered"]


def notices(view: View) -> list[Json]:
    """Everything that waits for the user, apart from the questions."""
    layout = view.board.layout
    found = []
    paused_by = control.read(layout).paused_by
    if paused_by:
        found.append(_Notice("pause", None, f"Paused by {paused_by}; `mdfleet resume` lets it go on."))

    cooldown_texts = set()
    for account, cooldown in Accounts(layout).cooldowns.items():
        text = f"{cooldown.describe(account)}."
        cooldown_texts.add(text)
        if cooldown.needs_a_person:
            found.append(_Notice("account", None, text))

    for task_file in view.unfinished():
        notice = _task_notice(view, task_file)
        if notice:
            found.append(notice)

    if not view.supervisor:
        stalled = [task_file for task_file in view.unfinished() if _needs_a_supervisor(view, task_file)]
        if stalled:
            text = f"No supervisor is running; `mdfleet run` goes on with {words.plural(len(stalled), 'task')}."
            found.append(_Notice("supervisor", None, text))

    found += _queue_notices(view, cooldown_texts)
    return [notice._asdict() for notice in dict.fromkeys(found)]


def _task_notice(view: View, task_file: TaskFile) -> _Notice | None:
    record = task_file.record
    if task_file.state is State.BLOCKED:
        return None
    if record.phase is Phase.BY_HAND:
        return _returned_work_notice(task_file)

    wait = view.snapshot.waits.get(task_file.id)
    if not wait:
        return None
    if record.phase is Phase.LANDING or record.landing.ready:
        return _Notice("landing", task_file.id, f"{task_file.id} cannot land yet: {wait.why}")

    dependencies = [task_id for task_id in wait.tasks if task_id in task_file.task.depends_on]
    unfinished = view.snapshot.scan.task_files  # These are known to exist, so their files need not be looked for.
    missing = [task_id for task_id in dependencies if task_id not in unfinished and view.board.is_missing(task_id)]
    if not missing:
        return None
    problem = f"{task_file.id} waits for {words.listing(missing)}, which is no task."
    return _Notice("other", task_file.id, f"{problem} File it, or take it out of depends_on.")


def _returned_work_notice(task_file: TaskFile) -> _Notice | None:
    """A notice if the user has handed in work by hand, and the merge queue has sent it back."""
    record = task_file.record
    if record.work.handed_in <= record.claim.time:
        return None
    text = f"{task_file.id}, claimed by {record.claim.person}, did not land."
    messages = [section.text for section in markdown.sections(task_file.text()) if section.name == "Message"]
    if messages:
        text += " " + words.one_line(messages[-1].partition("\n")[0])
    return _Notice("claim", task_file.id, text.strip())


def _needs_a_supervisor(view: View, task_file: TaskFile) -> bool:
    if task_file.state is State.BLOCKED:
        return bool(task_file.answer)
    return task_file.record.phase is not Phase.BY_HAND and not view.snapshot.waits.get(task_file.id)


def _queue_notices(view: View, cooldown_texts: Collection[str]) -> Iterator[_Notice]:
    """Problems with the settings, and those of the supervisor's notices that `notices` does not find for itself."""
    texts = list(view.snapshot.config.problems)
    if view.supervisor:
        texts += view.supervisor.notices
    for text in texts:
        if text in cooldown_texts or text.startswith("No new runs: paused by") or " cannot land yet: " in text:
            continue
        kind = "pause" if text.startswith("Paused:") else "other"
        yield _Notice(kind, None, text)
