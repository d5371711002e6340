"""Filing an instance: the template's text, with the output of `when` and what the last instances left for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import instance_ids, links, markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import State
from mdfleet.recurring import history
from mdfleet.recurring.history import History
from mdfleet.recurring.template import Template
from mdfleet.store.board import Board
from mdfleet.store.notes import knowledge
from mdfleet.system import files

_LONGEST_QUOTE = 6000
_RECURS = """\
This task recurs (every: {every}). The next one is given your summary, and the KNOWLEDGE.md in your run folder. Keep \
that file short and current."""


def file(board: Board, template: Template, histories: Mapping[str, History], output: str, now: float) -> None:
    """`histories` count the turn already, and are stored together with the new task."""
    assert template.task
    layout = board.layout
    past = histories[template.name]

    def is_taken(task_id: str) -> bool:
        return task_id in past.instances or layout.record(task_id).exists() or board.get(task_id) is not None

    task_id = instance_ids.new(template.name, now, is_taken)
    text = _compose(board, template, past.instances, output)
    _pass_on_knowledge(layout, past.instances, task_id)
    past = replace(past, instances=(*past.instances, task_id)[-history.REMEMBERED_INSTANCES :])
    stored = {history.PLACE: history.dumps({**histories, template.name: past})}
    why = f"{template.task.title} ({template.place}, every {template.every.removeprefix('every ')})"
    board.file(task_id, text.encode(errors="replace"), SUPERVISOR, why, also_write=stored)


def _compose(board: Board, template: Template, earlier: Sequence[str], output: str) -> str:
    # These links work from every folder of tasks, so the files stay where they are.
    new_paths = {
        path: quote(f"../{file.relative_to(board.layout.root)}", errors="surrogateescape")
        for path, file in template.attachments().items()
    }
    text = links.redirect(template.instance_text(), new_paths)

    # A heading as generic as this one is never taken for the task's title.
    paragraphs = ["## Context", _RECURS.format(every=markdown.inline(template.every))]
    if template.when:
        ending = "It printed:" if output.strip() else "It printed nothing."
        paragraphs += [f"It was filed because {markdown.inline(template.when)} exited with 0. {ending}"]
        paragraphs += [markdown.code(output)]
    paragraphs += _last_report(board, earlier)
    return text + markdown.separator_after(text) + "\n\n".join(filter(None, paragraphs)) + "\n"


def _last_report(board: Board, earlier: Sequence[str]) -> Iterator[str]:
    """An agent's words go into code blocks, where they can neither open a section nor attach a file."""
    if earlier and board.is_missing(earlier[-1]):
        yield f"The last one, {markdown.inline(earlier[-1])}, was cancelled."
    finished = [task_id for task_id in earlier if board.record(task_id).state is State.DONE]
    if not finished:
        return
    task_id = finished[-1]
    record = board.record(task_id)
    yield f"The last one that finished, {markdown.inline(task_id)}, gave this summary:"
    yield markdown.code(words.shorten(record.work.summary or "Done.", _LONGEST_QUOTE))
    if record.last_landing and record.last_landing.undone_by:
        yield f"Its work was undone afterwards, by {markdown.inline(record.last_landing.undone_by)}."
    plan = files.read_text(board.layout.notes / task_id / "PLAN.md").strip()
    if plan:
        yield "This was its PLAN.md:"
        yield markdown.code(words.shorten(plan, _LONGEST_QUOTE), "markdown")


def _pass_on_knowledge(layout: Layout, earlier: Sequence[str], task_id: str) -> None:
    """This comes before the task is filed, so that the task cannot start without it."""
    for earlier_id in reversed(earlier):
        text = files.read_text(layout.notes / earlier_id / knowledge.FILE_NAME)
        if text:
            files.atomic_write(layout.make(layout.notes / task_id) / knowledge.FILE_NAME, text)
            return
