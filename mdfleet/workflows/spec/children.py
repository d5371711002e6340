"""A spec's tasks on the board: composing their files, filing each once, and finding those that the spec waits for."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mdfleet.config.loader import load_config
from mdfleet.model import edit, graph, links, names
from mdfleet.model.record import Record, Relations
from mdfleet.model.states import State
from mdfleet.store import drafting
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import constraints, documents, request
from mdfleet.workflows.spec.planned_task import PlannedTask
from mdfleet.workflows.spec.state import SpecDocument

_COPIED_KEYS = ("repo", "dir", "agent", "model", "effort", "escalate", "land", "plan", "labels")
_REVIEW_KEYS = ("reviewer", "test_changes")


def compose_tasks(context: WorkflowContext, document: SpecDocument, tasks: Sequence[PlannedTask]) -> dict[str, str]:
    """Return the text of each task's file, keyed by a board id that no task has had before."""
    spec = context.parent
    sections = documents.load_sections(context)
    shared = constraints.describe(context, document)
    attachments = _attachment_links(context)
    board_ids: dict[str, str] = {}
    for planned in tasks:
        board_ids[planned.id] = _unused_id(context.board, f"{spec.id}-{planned.id}", board_ids.values())

    texts = {}
    for planned in tasks:
        keys: dict[str, Any] = {
            "parent": spec.id,
            # A dependency on a task of an earlier list is dropped, because that task has finished.
            "depends_on": [board_ids[needed] for needed in planned.depends_on if needed in board_ids],
            "lane": planned.lane,
            "paths": planned.paths,
            "check": planned.check,
            **_inherited_keys(spec),
        }
        parts = [planned.text, f"This is one task of the spec “{spec.task.title}”. These parts of it concern you:"]
        parts += [sections[name] for name in dict.fromkeys([*planned.requirements, *planned.design])]
        parts += shared
        if attachments:
            parts += ["These files came with the spec's request:", *attachments]

        task_id = board_ids[planned.id]
        texts[task_id] = edit.compose(planned.title, "\n\n".join(parts), keys)
        drafting.validate(load_config(context.board.layout), task_id, texts[task_id].encode())
    return texts


def file_tasks(context: WorkflowContext, texts: Mapping[str, str]) -> None:
    """File each task once. This is safe to repeat, since a task's record is written with its file and outlives it."""
    board = context.board
    spec = context.parent
    with board.locked():
        record = board.record(spec.id)
        children = tuple(dict.fromkeys([*record.relations.children, *texts]))
        board.save_record(spec.id, replace(record, relations=replace(record.relations, children=children)))
        relations = Relations(sponsor=spec.id, depth=spec.record.relations.depth + 1)
        for task_id, text in texts.items():
            if not _is_used(board, task_id):
                board.file(task_id, text.encode(), context.actor, f"for {spec.id}", Record(relations=relations))


def outstanding_tasks(context: WorkflowContext) -> list[str]:
    """Find the tasks beneath the spec that it must still wait for, whoever filed them."""
    board = context.board
    spec = context.parent
    filed = _filed_beneath(board, spec.id)
    others = [task_file for task_file in board.scan().task_files.values() if task_file.id != spec.id]
    unfinished = {task_file.id: task_file.needs for task_file in others if not task_file.record.step}

    # A done task's branch may still be unmerged. Only the scheduler checks that, so each task is waited for once.
    done = [task_id for task_id in filed if board.record(task_id).state is State.DONE]
    outstanding = [task_id for task_id in done if task_id not in spec.record.relations.awaited]
    ancestors = {spec.id, *filed}
    outstanding += [task_id for task_id in unfinished if _descends_from(board, task_id, ancestors)]

    # Waiting for a task that depends on the spec would never end.
    dependents = graph.dependents(unfinished, spec.id)
    return [task_id for task_id in dict.fromkeys(outstanding) if task_id not in dependents]


def _inherited_keys(spec: TaskFile) -> dict[str, Any]:
    keys = {key: getattr(spec.task, key) for key in (*_COPIED_KEYS, *_REVIEW_KEYS)}
    keys["target"] = spec.record.claim.target
    keys["priority"] = str(spec.task.priority)
    if spec.task.prove is not None:
        keys["prove"] = str(spec.task.prove).lower()
    if spec.task.timeout:
        keys["timeout"] = f"{spec.task.timeout:.12g}"
    if spec.task.attempts:
        keys["attempts"] = str(spec.task.attempts)
    return keys


def _attachment_links(context: WorkflowContext) -> list[str]:
    written = []
    for attachment in lookup.find_attachments(context.board, context.parent, request.read(context)):
        if attachment.travels:
            path = attachment.link.path
        else:
            path = os.path.relpath(attachment.file, context.parent.path.parent)
        written.append(links.format_link(path))
    return written


def _filed_beneath(board: Board, spec_id: str) -> list[str]:
    """List the tasks that the spec filed, the tasks that those filed, and so on."""
    found = [spec_id]
    for task_id in found:  # The list grows as it is read.
        found += [child for child in board.record(task_id).relations.children if child not in found]
    return found[1:]


def _descends_from(board: Board, task_id: str, ancestors: Collection[str]) -> bool:
    """Whether the task is one of the `ancestors`, or its chain of `parent` keys leads to one."""
    seen = set()
    while task_id not in ancestors:
        seen.add(task_id)
        task_file = board.get(task_id)
        if task_file is None or not task_file.task.parent or task_file.task.parent in seen:
            return False
        task_id = task_file.task.parent
    return True


def _unused_id(board: Board, wanted: str, taken: Collection[str]) -> str:
    stem = names.task_id(f"{wanted}.md")
    # The wanted id may be too long to take a number, or may look like a sync tool's conflict copy.
    if not stem or not names.task_id(f"{wanted}-00.md"):
        stem = names.new_id(wanted)
    task_id = stem
    number = 1
    while task_id in taken or _is_used(board, task_id):
        number += 1
        task_id = f"{stem}-{number}"
    return task_id


def _is_used(board: Board, task_id: str) -> bool:
    return board.layout.record(task_id).exists() or board.get(task_id) is not None
