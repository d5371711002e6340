"""Plan the tasks that a source's items become, and file each task straight into the folder where it belongs."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.importers import dependencies
from mdfleet.importers.identity import ImportIndex
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.model import edit, markdown
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.store import drafting
from mdfleet.store.board import Board
from mdfleet.system import files

_HOW_TO_START = "To start it, type anything below and save, or move this file to todo/. To drop it, delete this file."


@dataclass(frozen=True)
class TaskDraft:
    """A task that is ready to be filed. `data` is its file's contents."""

    id: str
    title: str
    origin: str
    state: State
    data: bytes
    record: Record


@dataclass
class ImportPlan:
    """What importing one source would do."""

    source: ImportSource
    new: list[TaskDraft] = field(default_factory=list)
    already_imported: list[str] = field(default_factory=list)
    new_children: dict[str, list[str]] = field(default_factory=dict)  # By the id of a parent from an earlier import.


def plan(board: Board, sources: list[ImportSource]) -> list[ImportPlan]:
    index = ImportIndex(board)
    return [_plan_source(board, source, index) for source in sources]


def apply(board: Board, plans: list[ImportPlan], by: str) -> None:
    """File the planned tasks.

    The caller has held the board's lock since planning, so no task starts early and the import is one audit commit.
    """
    now = time.time()
    for import_plan in plans:
        for parent_id, children in import_plan.new_children.items():
            parent = board.require(parent_id)
            depends_on = list(dict.fromkeys([*parent.task.depends_on, *children]))
            board.rewrite(parent, edit.set_keys(parent.data(), {"depends_on": depends_on}))
        for position, draft in enumerate(import_plan.new):
            # The scheduler starts the oldest of equal tasks first, so increasing times keep the source's order.
            record = replace(draft.record, filed=now + position / 1e6)
            why = f"{draft.origin}, into {draft.state}/"
            board.file(draft.id, draft.data, by, why, record, to=draft.state, verb=Verb.IMPORTED)


def _plan_source(board: Board, source: ImportSource, index: ImportIndex) -> ImportPlan:
    dependencies.resolve(source)
    repo = _repo_key(board.layout, source.path)
    config = load_config(board.layout)
    new_ids, earlier_ids = index.assign_ids(source, repo)
    ids = new_ids | earlier_ids

    import_plan = ImportPlan(source, already_imported=list(earlier_ids.values()))
    for item in source.items:
        if item.key in earlier_ids:
            _remark_if_finished_in_source(board, source, item, ids[item.key])
            continue
        for key in item.depends_on:
            if key in earlier_ids and board.is_missing(ids[key]):
                item.block(f"depends on {ids[key]}, which was cancelled; take that out of depends_on")
        with source.recording_errors(item.where):
            draft = _draft_task(source, item, ids, repo)
            drafting.validate(config, draft.id, draft.data)
            import_plan.new.append(draft)
            if item.parent in earlier_ids and not item.done and not item.optional:
                _make_parent_wait(board, import_plan, item, ids)
    return import_plan


def _remark_if_finished_in_source(board: Board, source: ImportSource, item: ImportedItem, task_id: str) -> None:
    if not item.done:
        return
    task_file = board.get(task_id)
    if task_file and task_file.state is not State.DONE:
        source.add_remark(item.where, f"it has been finished there, but {task_file.id} is still in {task_file.state}/")


def _make_parent_wait(board: Board, import_plan: ImportPlan, child: ImportedItem, ids: Mapping[str, str]) -> None:
    """Plan that a parent from an earlier import depends on its new child, unless the parent has started."""
    parent_id = ids[child.parent]
    parent = board.get(parent_id)
    if parent and parent.state in (State.TODO, State.BLOCKED) and not parent.error:
        import_plan.new_children.setdefault(parent.id, []).append(ids[child.key])
    else:
        import_plan.source.add_remark(child.where, f"its parent {parent_id} can no longer be made to wait for it")


def _draft_task(source: ImportSource, item: ImportedItem, ids: Mapping[str, str], repo: str) -> TaskDraft:
    if source.format == "checklist":
        origin = words.one_line(item.where)
    else:
        origin = words.one_line(f"{source.format} {item.key}")
    labels = [words.one_line(label) for label in item.labels]
    keys: edit.Keys = {
        "priority": "" if item.priority is None else str(item.priority),
        "depends_on": [ids[key] for key in item.depends_on],
        "parent": ids.get(item.parent, ""),
        "labels": [label for label in dict.fromkeys(labels) if label],
        "paths": list(dict.fromkeys(item.paths)),
        "not_before": item.not_before,
        "repo": repo,
        "imported_from": origin,
    }
    data = edit.compose(item.title, item.body, keys).encode()

    if item.done:
        state = State.DONE
        record = Record(state=state, digest=files.digest(data))
    elif item.block_reason:
        state = State.BLOCKED
        question, section = _blocking_question(item)
        data += edit.bytes_to_append(data, section)
        record = Record(state=state, digest=files.digest(data), question=question)
    else:
        state = State.TODO
        record = Record()
    return TaskDraft(ids[item.key], words.one_line(item.title, 500), origin, state, data, record)


def _blocking_question(item: ImportedItem) -> tuple[Question, str]:
    """The question for a blocked task's record, and the section that shows it in the task's file."""
    if item.question:
        text = words.shorten(words.printable(item.question), 20_000)
        section = markdown.question(markdown.quote(item.question), hint="Type your answer below and save.")
        return Question(Block.QUESTION, text), section
    text = words.one_line(f"Imported, but not started: it {item.block_reason}.", 1000)
    return Question(Block.PAUSED, text), markdown.question(text, hint=_HOW_TO_START)


def _repo_key(layout: Layout, source_path: Path) -> str:
    """The value of the tasks' `repo` key, which only a central queue needs."""
    if not layout.central:
        return ""
    project = locate.project_of(source_path) or locate.project_of(Path.cwd())
    if project is None and not load_config(layout).project:
        raise MdfleetError("the central queue needs to know the repository", "Run this inside the one that it is for.")
    return str(project or "")
