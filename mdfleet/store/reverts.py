"""`mdfleet undo`: filing the task that reverts a landed one, and recording that it has."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.repository import Repository
from mdfleet.model import edit, graph, markdown, names
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import LandedCommit, Record
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


def undo(board: Board, task_file: TaskFile, by: str, last: bool) -> tuple[str, list[LandedCommit], list[TaskFile]]:
    """File the task that reverts a task's work, or only its `last` landing.

    Returns the new task's id, the landings that it reverts, and the tasks that depend on those.
    """
    landings = require_revertible(task_file, last)
    dependents = []
    if not is_only_follow_up(task_file.record, landings):
        dependents = find_dependents(board, task_file.id)  # this reads all of done/, so it comes before the lock
    text = _compose_revert(board.layout, task_file, landings, dependents)
    revert_id = names.new_id(f"undo {task_file.id}")
    with board.locked():
        earlier = find_revert(board, task_file.id, landings[0])
        if earlier:
            raise MdfleetError(f"{task_file.id} is undone already, by {earlier}")
        board.file(revert_id, text.encode(), by, f"to undo {task_file.id}")
    return revert_id, landings, dependents


def to_undo(record: Record, last: bool = False) -> list[LandedCommit]:
    """The landings that `undo` takes back, newest first. If all have been undone, it is the latest of those.

    A follow-up builds on the work before it, so they go together. Retries alone are taken back one at a time.
    """
    standing = [landed for landed in reversed(record.landings) if not landed.undone_by]
    if not standing:
        return list(record.landings[-1:])
    if last or not any(landed.follow_up for landed in standing):
        return standing[:1]
    return [landed for landed in standing if _place(landed) == _place(standing[0])]


def is_only_follow_up(record: Record, landings: Sequence[LandedCommit]) -> bool:
    """Whether these landings are follow-ups to work that stays."""
    others = [landed for landed in record.landings if landed not in landings and not landed.undone_by]
    return bool(others) and all(landed.follow_up for landed in landings)


def reverted_by(board: Board, revert: TaskFile) -> list[LandedCommit]:
    """The landings that a task with `reverts` takes back, newest first. If its text names commits, that decides."""
    record = board.record(revert.task.reverts or "")
    text = markdown.without_sections(revert.text())
    named = [landed for landed in reversed(record.landings) if landed.commit in text]
    return named or to_undo(record)


def inverse_of(repo: Repository, landings: Sequence[LandedCommit], message: str) -> str:
    """A piece of work that reverts the landings, newest first. A conflict between those leaves its markers."""
    newest, *older = landings
    inverse = _inverse(repo, newest, message)
    for landed in older:
        merge = repo.apply(_inverse(repo, landed, message), inverse)
        inverse = repo.scratch_commit(merge.tree, [newest.commit], message)
    return inverse


def mark_undone(board: Board, revert: TaskFile) -> None:
    """Record that a revert has landed. Reverting a revert restores the task that the first revert had undone."""
    reverted_id = revert.task.reverts
    landings = reverted_by(board, revert)
    if not reverted_id or not landings:
        return
    why = f"by {revert.id}"
    record = _with_undone_by(board.record(reverted_id), landings, revert.id)
    board.note(reverted_id, Verb.UNDONE, SUPERVISOR, why, record, undone_by=revert.id)

    reverted = board.get(reverted_id)
    if reverted and reverted.task.reverts and not all(landed.follow_up for landed in landings):
        restored_id = reverted.task.reverts
        restored = [landed for landed in board.record(restored_id).landings if landed.undone_by == reverted_id]
        if restored:
            record = _with_undone_by(board.record(restored_id), restored, None)
            board.note(restored_id, Verb.RESTORED, SUPERVISOR, why, record)


def _place(landed: LandedCommit) -> tuple[str, str, str | None]:
    return landed.repo, landed.target, landed.branch


def _inverse(repo: Repository, landed: LandedCommit, message: str) -> str:
    before = landed.base or f"{landed.commit}^"
    return repo.scratch_commit(f"{before}^{{tree}}", [landed.commit], message)


def _with_undone_by(record: Record, landings: Sequence[LandedCommit], revert_id: str | None) -> Record:
    commits = {landed.commit for landed in landings}
    if record.landing.commit in commits:
        record = replace(record, landing=replace(record.landing, undone_by=revert_id))
    earlier = [replace(each, undone_by=revert_id) if each.commit in commits else each for each in record.earlier]
    return replace(record, earlier=tuple(earlier))


def require_revertible(task_file: TaskFile, last: bool) -> list[LandedCommit]:
    landings = to_undo(task_file.record, last)
    cancel = f"mdfleet cancel {shlex.quote(task_file.id)}"
    if not landings:
        fix = ""
        if task_file.state is not State.DONE:
            fix = f"To stop it, run: {cancel}"
        raise MdfleetError(f"{task_file.id} has landed no commit, so there is nothing to undo", fix)
    if landings[0].branch:
        fix = f"Delete {landings[0].branch}, or revert its merge."
        raise MdfleetError(f"{task_file.id} was left on a branch", fix)
    if task_file.record.follow_up and task_file.state is not State.DONE:
        fix = f"Wait until it is done, or stop it first: {cancel}"
        raise MdfleetError(f"{task_file.id} has a follow-up under way, which builds on what it landed", fix)
    return landings


def find_dependents(board: Board, landed_id: str) -> list[TaskFile]:
    task_files = {}
    needs = {}
    for task_id in task_ids.list_ids(board):
        task_file = board.get(task_id)
        if task_file:
            task_files[task_id] = task_file
            needs[task_id] = (*task_file.task.depends_on, *task_file.record.relations.awaited)
    return [task_files[task_id] for task_id in graph.dependents(needs, landed_id)]


def find_revert(board: Board, landed_id: str, landed: LandedCommit) -> str | None:
    """The id of the task that has reverted this landing, or is going to revert one of the task's landings."""
    for current in board.record(landed_id).landings:
        if current.commit == landed.commit and current.undone_by:
            return current.undone_by
    for task_file in board.scan().task_files.values():
        if task_file.task.reverts == landed_id:
            return task_file.id
    return None


def _compose_revert(
    layout: Layout, task_file: TaskFile, landings: Sequence[LandedCommit], dependents: list[TaskFile]
) -> str:
    newest = landings[0]
    commits = " and then ".join(landed.commit for landed in landings)
    text = f"Revert commit {commits}, which landed task {task_file.id}, and keep all later work."
    if dependents:
        text += f"\n\nThese tasks depend on it: {words.listing((other.id for other in dependents), 50)}."
    keys = {"reverts": task_file.id, "priority": "1", "land": "merge", "plan": "none", "target": newest.target}
    if newest.pull_request:
        keys["land"] = "pr"
    if newest.repo != load_config(layout).project:
        keys["repo"] = newest.repo
    title = landings[-1].follow_up or task_file.task.title
    return edit.compose(f'Revert "{title}"', text, keys)
