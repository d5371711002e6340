"""Making tasks of items, and filing each straight into the folder where it belongs."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.importers import links
from mdfleet.importers.identity import Known
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.model import edit, markdown
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.system import files

_TO_START = "To start it, type anything below and save, or move this file to todo/. To drop it, delete this file."


@dataclass(frozen=True)
class TaskDraft:
    id: str
    title: str
    origin: str
    state: State
    data: bytes
    record: Record


@dataclass
class Plan:
    """What importing one source would do."""

    source: ImportSource
    new: list[TaskDraft] = field(default_factory=list)
    known: list[str] = field(default_factory=list)  # ids from earlier imports
    adopted: dict[str, list[str]] = field(default_factory=dict)  # new children, by their earlier parent's id


def plan(board: Board, sources: list[ImportSource]) -> list[Plan]:
    known = Known(board)
    return [_plan(board, source, known) for source in sources]


def carry_out(board: Board, plans: list[Plan], by: str) -> None:
    """The caller has held the lock since planning, so that nothing starts halfway and one commit tells it all."""
    now = time.time()
    for made in plans:
        for parent_id, children in made.adopted.items():
            parent = board.require(parent_id)
            needs = list(dict.fromkeys([*parent.task.depends_on, *children]))
            board.rewrite(parent, edit.set_keys(parent.data(), {"depends_on": needs}))
        for index, draft in enumerate(made.new):
            record = replace(draft.record, filed=now + index / 1e6)  # ties go to the oldest: keep the source's order
            why = f"{draft.origin}, into {draft.state}/"
            board.file(draft.id, draft.data, by, why, record, to=draft.state, verb=Verb.IMPORTED)


def _plan(board: Board, source: ImportSource, known: Known) -> Plan:
    links.settle(source)
    repo, config = _repo(board, source.path), load_config(board.layout)
    found = known.ids(source, repo)
    ids = {key: task_id for key, (task_id, _) in found.items()}
    earlier = {key: task_id for key, (task_id, new) in found.items() if not new}
    made = Plan(source, known=list(earlier.values()))
    for item in source.items:
        if item.key in earlier:
            if item.done and (task_file := board.get(ids[item.key])) and task_file.state is not State.DONE:
                source.remark(
                    item.where, f"it has been finished there, but {task_file.id} is still in {task_file.state}/"
                )
            continue
        for need in item.needs:
            if need in earlier and not board.get(ids[need]) and board.record(ids[need]).state is not State.DONE:
                item.held = item.held or f"depends on {ids[need]}, which was cancelled; take that out of depends_on"
        with source.reading(item.where):
            draft = _draft(source, item, ids, repo)
            actions.validate(config, draft.id, draft.data)
            made.new.append(draft)
            if item.parent in earlier and not item.done:
                parent = board.get(ids[item.parent])
                if parent and parent.state in (State.TODO, State.BLOCKED) and not parent.error:
                    made.adopted.setdefault(parent.id, []).append(draft.id)
                else:
                    source.remark(item.where, f"its parent {ids[item.parent]} can no longer be made to wait for it")
    return made


def _draft(source: ImportSource, item: ImportedItem, ids: Mapping[str, str], repo: str) -> TaskDraft:
    origin = item.where if source.format == "checklist" else f"{source.format} {item.key}"
    keys: edit.Keys = {
        "priority": "" if item.priority is None else str(item.priority),
        "depends_on": [ids[need] for need in item.needs],
        "parent": ids.get(item.parent, ""),
        "labels": list(dict.fromkeys(filter(None, map(words.one_line, item.labels)))),
        "paths": list(dict.fromkeys(item.paths)),
        "not_before": item.not_before,
        "repo": repo,
        "imported_from": words.one_line(origin),
    }
    data = edit.compose(item.title, item.body, keys).encode()
    state = State.DONE if item.done else State.BLOCKED if item.held else State.TODO
    record = Record()
    if state is State.BLOCKED:
        if item.question:
            record = Record(question=Question(Block.QUESTION, words.shorten(words.printable(item.question), 20_000)))
            section = markdown.question(markdown.quote(item.question), hint="Type your answer below and save.")
        else:
            why = words.one_line(f"Imported, but not started: it {item.held}.", 1000)
            record, section = Record(question=Question(Block.PAUSED, why)), markdown.question(why, hint=_TO_START)
        data += edit.appendix(data, section)
    if state is not State.TODO:
        record = replace(record, state=state, digest=files.digest(data))
    return TaskDraft(ids[item.key], words.one_line(item.title, 500), words.one_line(origin), state, data, record)


def _repo(board: Board, path: Path) -> str:
    """What a task must say of its repository: nothing, unless the queue is central."""
    if not board.layout.central:
        return ""
    project = locate.project_of(path) or locate.project_of(Path.cwd())
    if project is None and not load_config(board.layout).project:
        raise MdfleetError("the central queue needs to know the repository", "Run this inside the one that it is for.")
    return str(project or "")
