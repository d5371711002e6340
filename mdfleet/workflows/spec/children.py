"""A spec's tasks on the board: making them, filing them once, and finding those that it must wait for."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mdfleet.config.loader import load_config
from mdfleet.model import edit, graph, links, names
from mdfleet.model.record import Record, Relations
from mdfleet.model.states import State
from mdfleet.store import actions
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents
from mdfleet.workflows.spec.task_list import Planned

_INHERITED = ("repo", "dir", "agent", "model", "land", "plan", "labels")


def compose(context: WorkflowContext, tasks: Sequence[Planned]) -> dict[str, str]:
    """Each task's text, by an id that no task has had."""
    lead, sections = context.lead, documents.sections(context)
    ids: dict[str, str] = {}
    for planned in tasks:
        ids[planned.id] = _unused(context.board, f"{lead.id}-{planned.id}", ids.values())
    inherited: dict[str, Any] = {key: getattr(lead.task, key) for key in _INHERITED}
    inherited |= {"target": lead.record.claim.target, "priority": str(lead.task.priority)}
    inherited |= {key: f"{value:.12g}" for key in ("timeout", "attempts") if (value := getattr(lead.task, key))}
    attached = _attachment_links(context)
    texts = {}
    for planned in tasks:
        needs = [ids[need] for need in planned.depends_on if need in ids]  # those of earlier lists are over
        own: dict[str, Any] = {"depends_on": needs, "lane": planned.lane, "paths": planned.paths}
        own |= {"check": planned.check}
        parts = [planned.text, f"This is one task of the spec “{lead.task.title}”. These parts of it concern you:"]
        parts += [sections[name] for name in dict.fromkeys([*planned.requirements, *planned.design])]
        if attached:
            parts += ["These files came with the spec's request:", *attached]
        text = edit.compose(planned.title, "\n\n".join(parts), {"parent": lead.id, **own, **inherited})
        actions.validate(load_config(context.board.layout), ids[planned.id], text.encode())
        texts[ids[planned.id]] = text
    return texts


def _attachment_links(context: WorkflowContext) -> list[str]:
    written = []
    for found in lookup.of(context.board, context.lead, context.instructions()):
        path = found.link.path if found.travels else os.path.relpath(found.file, context.lead.path.parent)
        written.append(links.write(path))
    return written


def file(context: WorkflowContext, texts: Mapping[str, str]) -> None:
    """Safe to repeat: a task's record is written with its file, and outlives it."""
    board, lead = context.board, context.lead
    with board.locked():
        parent = board.record(lead.id)
        children = tuple(dict.fromkeys([*parent.relations.children, *texts]))
        board.save_record(lead.id, replace(parent, relations=replace(parent.relations, children=children)))
        for task_id, text in texts.items():
            if not _is_used(board, task_id):
                record = Record(relations=Relations(sponsor=lead.id, depth=lead.record.relations.depth + 1))
                board.file(task_id, text.encode(), context.by, f"for {lead.id}", record)


def outstanding(context: WorkflowContext) -> list[str]:
    """The tasks beneath the spec, whoever filed them, whose end it has yet to see."""
    board, lead = context.board, context.lead
    filed = [lead.id]
    for task_id in filed:
        filed += [child for child in board.record(task_id).relations.children if child not in filed]
    unfinished = {e.id: e for e in board.scan().entries.values() if not e.record.step and e.id != lead.id}
    beneath = [task_id for task_id in unfinished if _descends(board, task_id, filed)]
    # One that is done may still be on a branch. The scheduler knows, so each is waited for at least once.
    unseen = [t for t in filed[1:] if board.record(t).state is State.DONE and t not in lead.record.relations.awaited]
    needs = {e.id: e.needs for e in unfinished.values()}
    after = graph.dependents(needs, lead.id)  # waiting for these would never end
    return [task_id for task_id in dict.fromkeys([*unseen, *beneath]) if task_id not in after]


def _descends(board: Board, task_id: str | None, ancestors: Collection[str]) -> bool:
    seen = set()
    while task_id and task_id not in ancestors and task_id not in seen:
        seen.add(task_id)
        task_id = task_file.task.parent if (task_file := board.get(task_id)) else None
    return task_id in ancestors


def _unused(board: Board, wanted: str, taken: Collection[str]) -> str:
    stem = names.task_id(f"{wanted}.md") if names.task_id(f"{wanted}-00.md") else None
    stem = stem or names.new_id(wanted)  # too long, or like a sync tool's conflict copy
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(task_id for task_id in candidates if task_id not in taken and not _is_used(board, task_id))


def _is_used(board: Board, task_id: str) -> bool:
    return board.layout.record(task_id).exists() or board.get(task_id) is not None
