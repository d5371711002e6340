"""Finding the task that a user means by an id, a file name or a prefix."""

from __future__ import annotations

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.model import names
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files


class NoSuchTask(MdfleetError):
    """No task has the id that was typed, or an id that begins with it."""


def find_task(board: Board, typed: str) -> TaskFile:
    """The task with this id, file name or unique prefix."""
    name = typed.rpartition("/")[2]
    wanted = names.task_id(name) or names.task_id(f"{name}.md") or ""
    if wanted:
        task_file = board.get(wanted)
        if task_file:
            return task_file

    trial = names.split_trial_id(wanted)
    if trial:  # A finished trial 1 must not be taken for a prefix of trial 10.
        fix = f"Those that have finished can only be read, and are listed in notes/{trial[0]}/results.tsv."
        raise NoSuchTask(f"no trial {typed} is under way", fix)
    known = list_ids(board)
    matches = _starting_with(wanted, known)
    if not matches:
        fix = words.suggest(wanted, known)
        if not fix.endswith("?"):  # no id is close enough to suggest
            fix = "`mdfleet tasks --all` lists them."
        raise NoSuchTask(f"no task {typed}", fix)
    # A workflow's steps and tasks are named after it, and do not make the workflow's id ambiguous.
    first, *others = matches
    if any(board.record(other).relations.sponsor != first for other in others):
        raise MdfleetError(f"{typed} could be {words.listing(matches, 8)}", "Type more of the id.")
    return board.require(first)


def list_ids(board: Board) -> list[str]:
    """The ids of all tasks, including the finished ones, in alphabetical order."""
    found = set()
    for state, folder in board.layout.folders.items():
        for name in files.list_folder(folder):
            task_id = names.task_id(name)
            if task_id and board.may_be_task(state, name):
                found.add(task_id)
    return sorted(found)


def _starting_with(prefix: str, task_ids: list[str]) -> list[str]:
    """Case is ignored only if no id matches exactly."""
    if not prefix:
        return []
    exact = [task_id for task_id in task_ids if task_id.startswith(prefix)]
    return exact or [task_id for task_id in task_ids if task_id.lower().startswith(prefix.lower())]
