"""What waits for a person now, however long ago it began."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.budgets.accounts import Accounts
from mdfleet.model import graph, markdown
from mdfleet.model.states import Block, Phase, State
from mdfleet.store import control
from mdfleet.store.view import Json, View


def questions(view: View) -> list[Json]:
    """The blocked tasks. `holds_up` counts the tasks that wait on each, directly or not; the most come first."""
    entries = view.unfinished()
    needs = {
        task_file.id: (*task_file.task.depends_on, *task_file.record.relations.awaits, *task_file.record.workflow.steps)
        for task_file in entries
    }
    counts = graph.dependent_counts(needs)
    blocked = (task_file for task_file in entries if task_file.state is State.BLOCKED)
    found = [
        view.describe(e) | {"holds_up": counts.get(e.id, 0), "answerable": e.record.question.kind is not Block.BROKEN}
        for e in blocked
    ]
    return sorted(found, key=lambda task: -task["holds_up"])


def unanswered(view: View) -> list[Json]:
    """An answer that was typed into a file stays in `blocked/` until a supervisor has read it."""
    return [task for task in questions(view) if task["status"] != "answered"]


def notices(view: View) -> list[Json]:
    """All else that will not go on by itself."""
    return [{"kind": kind, "task": task, "text": text} for kind, task, text in dict.fromkeys(_notices(view))]


def _notices(view: View) -> Iterator[tuple[str, str | None, str]]:
    layout, supervisor = view.board.layout, view.supervisor
    if paused_by := control.read(layout).paused_by:
        yield "pause", None, f"Paused by {paused_by}; `mdfleet resume` lets it go on."
    rests = {f"{rest.describe(key)}.": rest for key, rest in Accounts(layout).cooldowns.items()}
    yield from (("account", None, text) for text, rest in rests.items() if rest.needs_a_person)

    stalled = 0
    for task_file in view.unfinished():
        record, wait = task_file.record, view.snapshot.waits.get(task_file.id)
        if task_file.state is State.BLOCKED:
            stalled += bool(task_file.answer)
        elif record.phase is Phase.BY_HAND:
            if record.work.handed_in > record.claim.time:
                said = (part.text for part in reversed(markdown.sections(task_file.text())) if part.name == "Message")
                why = words.one_line(next(said, "").partition("\n")[0])
                yield (
                    "claim",
                    task_file.id,
                    f"{task_file.id}, claimed by {record.claim.person}, did not land. {why}".strip(),
                )
        elif wait and (record.phase is Phase.LANDING or record.landing.ready):
            yield "landing", task_file.id, f"{task_file.id} cannot land yet: {wait.why}"
        elif wait and (
            lost := [need for need in wait.tasks if need in task_file.task.depends_on and _is_lost(view, need)]
        ):
            fix = "File it, or take it out of depends_on."
            yield "other", task_file.id, f"{task_file.id} waits for {words.listing(lost)}, which is no task. {fix}"
        else:
            stalled += not wait
    if stalled and not supervisor:
        yield (
            "supervisor",
            None,
            f"No supervisor is running; `mdfleet run` goes on with {words.plural(stalled, 'task')}.",
        )

    for text in [*view.snapshot.config.problems, *(supervisor.notices if supervisor else ())]:
        told = text in rests or text.startswith("No new runs: paused by") or " cannot land yet: " in text
        if not told:
            yield "pause" if text.startswith("Paused:") else "other", None, text


def _is_lost(view: View, task_id: str) -> bool:
    return view.board.get(task_id) is None and view.board.record(task_id).state is not State.DONE
