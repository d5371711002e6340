"""`mdfleet undo`: filing the task that reverts a landed one."""

from __future__ import annotations

import shlex

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.model import edit, graph, names
from mdfleet.model.states import State
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


def undo(board: Board, landed: TaskFile, by: str) -> tuple[str, list[TaskFile]]:
    """File the task that reverts a landed one. Returns its id, and the tasks that depend on the landed task."""
    _require_revertible(landed)
    dependents = _find_dependents(board, landed.id)  # this reads all of done/, so it comes before the lock
    text = _compose_revert(board.layout, landed, dependents)
    revert_id = names.new_id(f"undo {landed.id}")
    with board.locked():
        earlier = _find_revert(board, landed.id)
        if earlier:
            raise MdfleetError(f"{landed.id} is undone already, by {earlier}")
        board.file(revert_id, text.encode(), by, f"to undo {landed.id}")
    return revert_id, dependents


def _require_revertible(task_file: TaskFile) -> None:
    landing = task_file.record.landing
    nothing_landed = f"{task_file.id} has landed no commit, so there is nothing to undo"
    if task_file.state is not State.DONE:
        raise MdfleetError(nothing_landed, f"To stop it, run: mdfleet cancel {shlex.quote(task_file.id)}")
    if not landing.commit:
        raise MdfleetError(nothing_landed)
    if landing.branch:
        raise MdfleetError(f"{task_file.id} was left on a branch", f"Delete {landing.branch}, or revert its merge.")


def _find_dependents(board: Board, landed_id: str) -> list[TaskFile]:
    task_files = {}
    needs = {}
    for task_id in task_ids.list_ids(board):
        task_file = board.get(task_id)
        if task_file:
            task_files[task_id] = task_file
            needs[task_id] = (*task_file.task.depends_on, *task_file.record.relations.awaited)
    return [task_files[task_id] for task_id in graph.dependents(needs, landed_id)]


def _find_revert(board: Board, landed_id: str) -> str | None:
    """The id of the task that has reverted the landed task, or is going to."""
    undone_by = board.record(landed_id).landing.undone_by
    if undone_by:
        return undone_by
    for task_file in board.scan().task_files.values():
        if task_file.task.reverts == landed_id:
            return task_file.id
    return None


def _compose_revert(layout: Layout, landed: TaskFile, dependents: list[TaskFile]) -> str:
    claim = landed.record.claim
    text = f"Revert commit {landed.record.landing.commit}, which landed task {landed.id}, and keep all later work."
    if dependents:
        text += f"\n\nThese tasks depend on it: {words.listing((other.id for other in dependents), 50)}."
    keys = {"reverts": landed.id, "priority": "1", "land": "merge", "plan": "none", "target": claim.target}
    if claim.repo != load_config(layout).project:
        keys["repo"] = claim.repo
    return edit.compose(f'Revert "{landed.task.title}"', text, keys)
