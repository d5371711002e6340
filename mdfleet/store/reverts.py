"""`mdfleet undo`: filing the task that reverts a landed one, and recording that it has."""

from __future__ import annotations

import shlex
from dataclasses import replace

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.model import edit, graph, names
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import LandedCommit, Record
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


def undo(board: Board, task_file: TaskFile, by: str) -> tuple[str, list[TaskFile]]:
    """File the task that reverts a task's latest landing. Returns its id, and the tasks that depend on that task."""
    landed = _require_revertible(task_file)
    dependents = _find_dependents(board, task_file.id)  # this reads all of done/, so it comes before the lock
    text = _compose_revert(board.layout, task_file, landed, dependents)
    revert_id = names.new_id(f"undo {task_file.id}")
    with board.locked():
        earlier = _find_revert(board, task_file.id, landed)
        if earlier:
            raise MdfleetError(f"{task_file.id} is undone already, by {earlier}")
        board.file(revert_id, text.encode(), by, f"to undo {task_file.id}")
    return revert_id, dependents


def next_to_undo(record: Record) -> LandedCommit | None:
    """The latest landing that has not been undone, or else the latest of all."""
    standing = [landed for landed in record.landings if not landed.undone_by]
    if standing:
        return standing[-1]
    return record.last_landing


def reverted_by(board: Board, revert: TaskFile) -> LandedCommit | None:
    """The landing that a task with `reverts` takes back. If its text names the commit, that decides."""
    record = board.record(revert.task.reverts or "")
    text = revert.text()
    for landed in record.landings:
        if landed.commit in text:
            return landed
    return next_to_undo(record)


def mark_undone(board: Board, revert: TaskFile) -> None:
    """Record that a revert has landed. Reverting a revert restores the task that the first revert had undone."""
    reverted_id = revert.task.reverts
    landed = reverted_by(board, revert)
    if not reverted_id or not landed:
        return
    why = f"by {revert.id}"
    record = _with_undone_by(board.record(reverted_id), landed, revert.id)
    board.note(reverted_id, Verb.UNDONE, SUPERVISOR, why, record, undone_by=revert.id)

    reverted = board.get(reverted_id)
    if reverted and reverted.task.reverts:
        restored_id = reverted.task.reverts
        restored = reverted_by(board, reverted)
        if restored:
            record = _with_undone_by(board.record(restored_id), restored, None)
            board.note(restored_id, Verb.RESTORED, SUPERVISOR, why, record)


def _with_undone_by(record: Record, landed: LandedCommit, revert_id: str | None) -> Record:
    if landed.commit == record.landing.commit:
        return replace(record, landing=replace(record.landing, undone_by=revert_id))
    earlier = list(record.earlier)
    earlier[earlier.index(landed)] = replace(landed, undone_by=revert_id)
    return replace(record, earlier=tuple(earlier))


def _require_revertible(task_file: TaskFile) -> LandedCommit:
    landed = next_to_undo(task_file.record)
    if not landed:
        fix = ""
        if task_file.state is not State.DONE:
            fix = f"To stop it, run: mdfleet cancel {shlex.quote(task_file.id)}"
        raise MdfleetError(f"{task_file.id} has landed no commit, so there is nothing to undo", fix)
    if landed.branch:
        raise MdfleetError(f"{task_file.id} was left on a branch", f"Delete {landed.branch}, or revert its merge.")
    return landed


def _find_dependents(board: Board, landed_id: str) -> list[TaskFile]:
    task_files = {}
    needs = {}
    for task_id in task_ids.list_ids(board):
        task_file = board.get(task_id)
        if task_file:
            task_files[task_id] = task_file
            needs[task_id] = (*task_file.task.depends_on, *task_file.record.relations.awaited)
    return [task_files[task_id] for task_id in graph.dependents(needs, landed_id)]


def _find_revert(board: Board, landed_id: str, landed: LandedCommit) -> str | None:
    """The id of the task that has reverted this landing, or is going to revert one of the task's landings."""
    for current in board.record(landed_id).landings:
        if current.commit == landed.commit and current.undone_by:
            return current.undone_by
    for task_file in board.scan().task_files.values():
        if task_file.task.reverts == landed_id:
            return task_file.id
    return None


def _compose_revert(layout: Layout, task_file: TaskFile, landed: LandedCommit, dependents: list[TaskFile]) -> str:
    text = f"Revert commit {landed.commit}, which landed task {task_file.id}, and keep all later work."
    if dependents:
        text += f"\n\nThese tasks depend on it: {words.listing((other.id for other in dependents), 50)}."
    keys = {"reverts": task_file.id, "priority": "1", "land": "merge", "plan": "none", "target": landed.target}
    if landed.pull_request:
        keys["land"] = "pr"
    if landed.repo != load_config(layout).project:
        keys["repo"] = landed.repo
    return edit.compose(f'Revert "{task_file.task.title}"', text, keys)
