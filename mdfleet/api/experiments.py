"""Operations on an experiment: end it now, drop one of its gains, and show the diff of its gains.

Only the supervisor writes an experiment's state. So a request goes into the task's record, for it to find.
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.api.errors import BadInput, MdfleetError
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_again
from mdfleet.config.layout import Layout
from mdfleet.git.diff import Diff
from mdfleet.model import markdown, names
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, State
from mdfleet.model.verbs import Verb
from mdfleet.store import next_record, task_parts, view
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.experiment import saved
from mdfleet.workflows.experiment.ending import dropping, starting_point


def finish(session: Session, task_id: str) -> TaskInfo:
    with session.changing("finish") as board, board.locked():
        task_file = _find_experiment(session, task_id)
        _require_under_way(session, task_file)
        record = task_file.record
        record = replace(record, workflow=replace(record.workflow, ends_now=True))
        if task_file.state is State.BLOCKED or task_file.state is not record.state:
            _move_to_todo(board, task_file, record, session.by, "Finish it now.")
        else:
            board.note(task_file.id, Verb.TOLD_TO_STOP, session.by, "and to land its gains", record)
    return describe_again(session, task_file.id)


def drop(session: Session, task_id: str, trial: int | str) -> TaskInfo:
    with session.changing("drop") as board:
        task_file = _find_experiment(session, task_id)
        number = _trial_number(task_file, trial)
        require_droppable(session, task_file, [number])  # This runs git, so it comes before the lock.
        with board.locked():
            task_file = session.find(task_file.id)
            _require_not_landing(task_file)
            record = next_record.with_drops(task_file.record, [number])
            is_paused = view.block_kind(task_file) is Block.PAUSED
            if _has_ended(task_file) or (task_file.record.state is State.BLOCKED and not is_paused):
                _move_to_todo(board, task_file, record, session.by, f"Drop trial {number}.")
            else:
                board.note(task_file.id, Verb.TOLD_TO_DROP, session.by, f"the gain of trial {number}", record)
    return describe_again(session, task_file.id)


def require_droppable(session: Session, task_file: TaskFile, trials: Sequence[int]) -> None:
    """Raise if these gains cannot be taken out, after those that the user has asked to drop already."""
    _require_not_landing(task_file)
    state = saved.read_state(session.layout, task_file)
    if not state:
        raise MdfleetError(f"{task_file.id} has no gains yet")
    record = task_file.record
    repo = saved.repository_of(session.layout, task_file)
    pending = [trial for trial in dropping.still_to_drop(state, record) if trial not in trials]
    if not record.workflow.finished:
        dropping.without_gains(repo, state, state.best.commit, [*pending, *trials])
        return

    start = starting_point.find(repo, record, state, record.claim.ref)
    rest = dropping.without_gains(repo, state, start.commit, trials)
    branch = record.landing.branch
    if branch and not start.has_landed and not repo.changes(start.base, rest):
        raise MdfleetError(f"nothing would be left on {branch}", f"Delete it: git branch -D {shlex.quote(branch)}")


def diff(layout: Layout, task_file: TaskFile) -> Diff | None:
    """The gains that have yet to land. Once they are handed in, the experiment has a diff like any other task."""
    state = saved.read_state(layout, task_file)
    if not state:
        return task_parts.diff(layout, task_file)
    record = task_file.record
    repo = saved.repository_of(layout, task_file)
    is_handed_in = record.workflow.finished and task_file.state is not State.DONE
    if is_handed_in:
        return task_parts.diff(layout, task_file)

    gains = None
    if not starting_point.latest_landing(record, state):
        gains = Diff(repo, state.landing_base, state.best.commit)
    landed = record.last_landing
    if not landed or (gains and gains.files()):
        return gains
    if landed.branch:  # Each night adds a commit to the branch.
        return Diff(repo, state.landing_base, landed.commit)
    return Diff(repo, landed.base or f"{landed.commit}^", landed.commit)


def _find_experiment(session: Session, task_id: str) -> TaskFile:
    task_file = session.find(task_id)
    if task_file.error:
        raise MdfleetError(f"the file of {task_file.id} must be fixed first: {task_file.error}")
    if task_file.task.experiment:
        return task_file
    step = task_file.record.step
    if step:
        raise MdfleetError(f"{task_file.id} is not an experiment", f"It is a step of {step.parent}.")
    raise MdfleetError(f"{task_file.id} is not an experiment", "An experiment is a task with a `metric`.")


def _trial_number(experiment: TaskFile, trial: int | str) -> int:
    """Read a trial's number, its name or its whole id."""
    name = str(trial).removeprefix(f"{experiment.id}.").removeprefix("trial-")
    parts = names.split_trial_id(f"{experiment.id}.trial-{name}")
    if not parts or parts[0] != experiment.id:
        raise BadInput(f"“{words.one_line(str(trial), 60)}” is not a trial's number", "Give one like 7.")
    return parts[1]


def _has_ended(task_file: TaskFile) -> bool:
    return task_file.record.workflow.finished or task_file.record.state is State.DONE


def _require_under_way(session: Session, task_file: TaskFile) -> None:
    record = task_file.record
    quoted_id = shlex.quote(task_file.id)
    state = saved.read_state(session.layout, task_file)
    kind = record.question.kind
    is_at_final_question = kind is Block.DECISION and state is not None and not state.reopened_from
    if task_file.state is State.BLOCKED and (kind is Block.REVIEW or is_at_final_question):
        fix = f"To land its gains, run: mdfleet approve {quoted_id}"
        raise MdfleetError(f"{task_file.id} has ended already, and asks: {record.question.text}", fix)
    if _has_ended(task_file) or task_file.state is State.DONE:
        raise MdfleetError(f"{task_file.id} has ended already", f"See how it stands: mdfleet task {quoted_id}")
    if not state and task_file.state is not State.DOING:
        raise MdfleetError(f"{task_file.id} has no results to land", f"To give it up, run: mdfleet cancel {quoted_id}")


def _require_not_landing(task_file: TaskFile) -> None:
    record = task_file.record
    if record.state is State.DONE:
        return
    if record.lands_by_pull_request:
        raise MdfleetError(f"the gains of {task_file.id} are in a pull request", "Drop one once that is merged.")
    if record.workflow.finished and record.state is not State.BLOCKED:
        raise MdfleetError(f"the gains of {task_file.id} are landing", "Drop one once it is in done/ or blocked/.")


def _move_to_todo(board: Board, task_file: TaskFile, record: Record, by: str, request: str) -> None:
    section = ""
    if task_file.question is not None:
        section = markdown.section("Answer", request)
    board.move(task_file, Move.RETRY, by, request, section, record)
