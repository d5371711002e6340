"""Laying an error in the merge queue to one task, so that the other tasks land.

The task is tried again a few times, alone, and is then blocked with the cause. Work that has lost objects runs again.
"""

from __future__ import annotations

import logging
import math
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from mdfleet import words
from mdfleet.errors import MdfleetError, ProcessKilled, is_transient
from mdfleet.executors.shell import Stopped
from mdfleet.git import pruned
from mdfleet.git.repository import Repository
from mdfleet.git.watchdog import GitHung
from mdfleet.landing.already_landed import landed_commit
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_TRIES = 3
_TRIES_IF_KILLED = 6
_TRIES_IF_PRUNED = 20  # Each try makes new objects, which only another `git gc` can delete.
_MAX_RERUNS = 3
_EXCUSED_FOR = 30.0


@dataclass(frozen=True)
class _Hold:
    why: str
    digest: str  # of the task's file; an edit ends the hold
    until: float  # on the monotonic clock


def is_one_tasks(error: Exception) -> bool:
    """False for what says nothing about the work, such as a full disk. A process may be killed over one huge file."""
    if isinstance(error, ProcessKilled):
        return True
    return not isinstance(error, Stale | Stopped) and not is_transient(error)


def explain(error: Exception) -> str:
    if isinstance(error, MdfleetError | OSError):
        return str(error)
    return f"a bug in mdfleet ({type(error).__name__}: {error}). `mdfleet run --verbose` shows where."


class Troubles:
    """The errors that the tasks in one merge queue have met."""

    def __init__(self, board: Board, repo: Repository) -> None:
        self._board = board
        self._repo = repo
        # For each error since a task entered the merge queue, how many tries that kind of error is worth.
        self._errors: dict[str, list[int]] = {}
        self._reruns: Counter[str] = Counter()
        self._holds: dict[str, _Hold] = {}

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._errors

    def keep_only(self, waiting: Collection[str], started: Collection[str]) -> None:
        self._errors = {task_id: errors for task_id, errors in self._errors.items() if task_id in waiting}
        self._reruns = Counter({task_id: count for task_id, count in self._reruns.items() if task_id in started})
        self._holds = {task_id: hold for task_id, hold in self._holds.items() if task_id in waiting}

    def why_held(self, task_file: TaskFile) -> str | None:
        hold = self._holds.get(task_file.id)
        if hold and hold.digest == task_file.digest and time.monotonic() < hold.until:
            return hold.why
        return None

    def excuse(self, task_file: TaskFile, why: str) -> None:
        """Let a task wait for a while, because its error also comes up without its work."""
        self._holds[task_file.id] = _Hold(words.one_line(why, 400), task_file.digest, time.monotonic() + _EXCUSED_FOR)

    def lay_to(self, task_file: TaskFile, error: Exception) -> None:
        """Count an error against a task, and take the task out of the merge queue if another try is of no use."""
        logger.debug("%s could not be landed", task_file.id, exc_info=error)
        tries = _tries_for(error)
        errors = self._errors.setdefault(task_file.id, [])
        errors.append(tries)
        is_last_try = errors.count(tries) >= tries
        try:
            if self._reruns[task_file.id] < _MAX_RERUNS and self._is_damaged(task_file):
                self._run_again(task_file)
            elif is_last_try:
                self._block(task_file, error)
        except Exception as second_error:
            if not is_one_tasks(second_error):
                raise
            logger.debug("%s could not be taken out of the merge queue", task_file.id, exc_info=True)
            if is_last_try:
                why = f"{words.one_line(explain(error), 300)}; once that is fixed, restart the supervisor"
                self._holds[task_file.id] = _Hold(why, task_file.digest, until=math.inf)

    def _is_damaged(self, task_file: TaskFile) -> bool:
        """Work that has landed is not damaged, whatever has become of its saved commit."""
        record = task_file.record
        try:
            has_lost_objects = pruned.is_damaged(self._repo, record.work.commit)
            return has_lost_objects and not landed_commit(self._board.layout, task_file.id, record)
        except (MdfleetError, OSError):
            return False

    def _run_again(self, task_file: TaskFile) -> None:
        why = "part of the work that was handed in is gone from the repository, as after `git gc --prune=now`"
        actions.apply(self._board, task_file, policy.send_back(task_file.record, why), SUPERVISOR)
        self._reruns[task_file.id] += 1
        del self._errors[task_file.id]

    def _block(self, task_file: TaskFile, error: Exception) -> None:
        cause = explain(error)
        question = Question(Block.LANDING, f"Its landing fails: {words.one_line(cause, 400)}", options=("yes",))
        transition = Transition.block(task_file.record, question, markdown.code(cause))
        actions.apply(self._board, task_file, transition, SUPERVISOR)
        del self._errors[task_file.id]


def _tries_for(error: Exception) -> int:
    if isinstance(error, GitHung):
        return 1  # Each try would keep the other tasks waiting as long again.
    if isinstance(error, ProcessKilled):
        return _TRIES_IF_KILLED
    if pruned.is_about_missing_object(error):
        return _TRIES_IF_PRUNED
    return _TRIES
