"""Operations that list and read tasks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mdfleet import words
from mdfleet.api.arguments import require_flag, require_limit, require_text
from mdfleet.api.session import Session
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.merge_progress import Place
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.store.view import View, first_ready, without_settings

if TYPE_CHECKING:
    from mdfleet.api.trials import FinishedTrial


@dataclass(frozen=True)
class TaskInfo:
    """A task at one moment. docs/commands.md explains each field. A value that is not known is None."""

    id: str
    title: str
    state: str
    priority: int
    depends_on: list[str]
    lane: str | None
    paths: list[str]
    labels: list[str]
    agent: str | None
    model: str | None
    ready: bool
    waiting_for: list[str]
    question: str | None
    tokens: int | None
    cost_usd: int | float | None
    commit: str | None
    worktree: str | None
    status: str
    phase: str | None
    options: list[str]
    parent: str | None
    workflow: str | None
    repo: str | None
    target: str | None
    branch: str | None
    summary: str | None
    claimed_by: str | None
    runs: int
    failures: int
    elapsed_seconds: int | float | None
    idle_seconds: int | float | None
    context_tokens: int | None
    context_window: int | None
    cost_is_estimate: bool
    file: str | None
    question_id: str | None
    place: Place | None = field(default=None, kw_only=True)
    pull_request: str | None = field(default=None, kw_only=True)


def describe(session: Session, task_file: TaskFile) -> TaskInfo:
    return TaskInfo(**session.describe(task_file))


def describe_one(session: Session, task_id: str) -> TaskInfo:
    trial = find_finished_trial(session, task_id)
    if trial:
        return TaskInfo(**(session.describe(trial) | trial.figures()))
    return describe(session, session.find(task_id))


def find_to_read(session: Session, task_id: str) -> TaskFile:
    return find_finished_trial(session, task_id) or session.find(task_id)


def find_finished_trial(session: Session, task_id: str) -> FinishedTrial | None:
    if not isinstance(task_id, str) or not names.split_trial_id(task_id):
        return None
    from mdfleet.api import trials  # This import is slow.

    return trials.find(session, task_id)


def describe_all(view: View, task_files: Iterable[TaskFile]) -> list[TaskInfo]:
    return [TaskInfo(**view.describe(task_file)) for task_file in task_files]


def describe_again(session: Session, task_id: str) -> TaskInfo:
    """Describe a task as it is after a change."""
    return describe_all_again(session, [task_id])[0]


def describe_all_again(session: Session, changed_ids: Sequence[str]) -> list[TaskInfo]:
    """Describe tasks as they are after a change. Unreadable settings must not make the change seem to have failed."""
    task_files = [reread(session.board, task_id) for task_id in changed_ids]
    try:
        if len(task_files) == 1:  # One task can be described without reading the whole queue.
            return [describe(session, task_files[0])]
        return describe_all(session.view(), task_files)
    except BadInput as error:
        session.warn(f"Warning: {error}")
        return describe_all(without_settings(session.board), task_files)


def reread(board: Board, task_id: str) -> TaskFile:
    """Read a task again. The first read may miss the file while a supervisor is moving it."""
    return board.get(task_id) or board.require(task_id)


def list_tasks(
    session: Session, with_done: bool, state: str | None, label: str | None, lane: str | None, limit: int | None
) -> list[TaskInfo]:
    require_flag("all", with_done)
    for name, value in {"state": state, "label": label, "lane": lane}.items():
        if value is not None:
            require_text(name, value)
    wanted_state = parse_state(state)
    require_limit(limit)
    view = session.view()
    session.warn_of_problems(view.snapshot.config.problems)

    candidates: Iterable[TaskFile] = view.unfinished()
    if wanted_state is State.DONE or (with_done and wanted_state is None):
        candidates = itertools.chain(candidates, session.finished(view))
    matching = (task_file for task_file in candidates if _matches(task_file, wanted_state, label, lane))
    return describe_all(view, itertools.islice(matching, limit))


def list_ready(session: Session, limit: int | None) -> list[TaskInfo]:
    require_limit(limit)
    session.require_queue()
    view, ready = first_ready(session.board, limit)
    session.warn_of_problems(view.snapshot.config.problems)
    return describe_all(view, ready)


def ids_starting_with(session: Session, prefix: str) -> list[str]:
    return [task_id for task_id in task_ids.list_ids(session.board) if task_id.startswith(prefix)]


def state_of(session: Session, task_id: str) -> str:
    """Return the folder of the task with this whole id, or "missing". A finished task's file may have been deleted."""
    task_file = session.board.get(task_id)
    if task_file:
        return task_file.state.value
    if session.board.record(task_id).state is State.DONE:
        return State.DONE.value
    return "missing"


def parse_state(state: str | None) -> State | None:
    if not state:
        return None
    if state not in list(State):
        raise BadInput(f"there is no state {state}", words.suggest(state, State))
    return State(state)


def _matches(task_file: TaskFile, state: State | None, label: str | None, lane: str | None) -> bool:
    if state is not None and task_file.state is not state:
        return False
    if label is not None and label not in task_file.task.labels:
        return False
    return lane is None or task_file.task.lane == lane


def read_part(session: Session, task_id: str, part: str) -> str:
    from mdfleet.store import task_parts

    parts = ("text", *task_parts.NAMES)
    if require_text("part", part) not in parts:
        raise BadInput(f"a task has no {part}", words.suggest(part, parts))
    if part == "text":
        return find_to_read(session, task_id).text()
    if part == "diff":
        from mdfleet.api import diffs

        return diffs.read_patch(session, task_id)
    trial = find_finished_trial(session, task_id)
    if trial:
        return trial.read(session, part)
    task_file = session.find(task_id)
    if part == "log":
        _require_readable_log(session, task_file)
    return task_parts.read(session.layout, task_file, part)


def follow_log(session: Session, task_id: str) -> Iterator[str]:
    trial = find_finished_trial(session, task_id)
    if trial:
        return iter([trial.read(session, "log")])
    task_file = session.find(task_id)
    _require_readable_log(session, task_file)
    log = TaskLog(session.layout, task_file.id)
    return log.follow(lambda: _is_under_way(session.board, task_file.id))


def has_holdout(task_file: TaskFile) -> bool:
    """Whether the task is an experiment with a final measurement, whose result agents must not see."""
    experiment = task_file.task.experiment
    return bool(experiment and experiment.holdout)


def _require_readable_log(session: Session, task_file: TaskFile) -> None:
    if session.run and has_holdout(task_file):
        raise MdfleetError(f"the log of {task_file.id} may hold its holdout's result, which is not for agents")


def _is_under_way(board: Board, task_id: str) -> bool:
    task_file = board.get(task_id) or board.get(task_id)  # The first read may miss a file that is being moved.
    return task_file is not None and task_file.state in (State.TODO, State.DOING)
