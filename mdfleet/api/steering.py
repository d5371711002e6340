"""Operations that steer an existing task: answer, approve, retry, pause, resume, cancel and undo."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mdfleet import words
from mdfleet.api import keys as task_keys
from mdfleet.api.arguments import require_flag, require_text
from mdfleet.api.errors import BadInput, MdfleetError
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_again, describe_all_again
from mdfleet.model.states import Block, Phase, State
from mdfleet.store import (
    actions,
    answer_notes,
    answers,
    landing_marks,
    next_record,
    questions,
    retries,
    reverts,
    supervisor_status,
    trial_questions,
    view,
)
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

_APPROVABLE = (Block.PLAN, Block.REVIEW, Block.LANDING, Block.DECISION, Block.ECHO)


@dataclass(frozen=True)
class CancelledTask:
    """A task that was cancelled. `ref` is the git ref that keeps its work, if it had started.

    Its file is gone and its `state` is None, unless only a retry or a follow-up was cancelled. It is then "done".
    """

    id: str
    state: str | None
    ref: str | None


@dataclass(frozen=True)
class Revert:
    """The new task `id`, which reverts the task `reverts`. `dependents` are the tasks that depend on that one.

    `commits` are those that it reverts, newest first.
    """

    id: str
    reverts: str
    dependents: list[str]
    commits: list[str]


def answer(
    session: Session, task_id: str, text: str, question_id: str | None, feedback: bool, note: str
) -> TaskInfo | CancelledTask:
    _require_possible_drops(session, task_id, text)
    text = require_text("text", text)
    if require_flag("feedback", feedback):
        text = answer_notes.as_feedback(text)
    with session.changing("answer") as board, board.locked():
        task_file = _find_unchanged(session, task_id, question_id)
        if task_file.task.experiment and task_file.state is not State.BLOCKED:
            task_file = _open_question_of(board, task_file) or task_file
        _give_answer(session, task_file, text, note)
        if board.get(task_file.id) is None:  # A "no" to a duplicate drops the task.
            return _cancelled(task_file)
    return describe_again(session, task_file.id)


def approve(session: Session, task_id: str, question_id: str | None, note: str) -> TaskInfo:
    with session.changing("approve") as board, board.locked():
        task_file = _find_unchanged(session, task_id, question_id)
        if task_file.record.question.kind not in _APPROVABLE:
            raise MdfleetError(f"{task_file.id} has nothing to approve", "If it has asked something, answer it.")
        _give_answer(session, task_file, "yes", note)
    return describe_again(session, task_file.id)


def retry(session: Session, task_id: str, question_id: str | None, keys: Mapping[str, object]) -> TaskInfo:
    new_keys = task_keys.for_retry(keys)
    _catch_up_after_crash(session)
    with session.changing("retry") as board, board.locked():
        task_file = _find_unchanged(session, task_id, question_id)
        _require_not_landing(board, [task_file], "retry")
        _require_fitting_keys([task_file], new_keys)
        retries.retry(board, task_file, session.by, new_keys)
    return describe_again(session, task_file.id)


def retry_many(session: Session, task_ids: Iterable[str], keys: Mapping[str, object]) -> list[TaskInfo]:
    new_keys = task_keys.for_retry(keys)
    _catch_up_after_crash(session)
    with session.changing("retry") as board, board.locked():
        task_files = _find_all(session, task_ids)
        _require_not_landing(board, task_files, "retry")
        _require_fitting_keys(task_files, new_keys)
        for task_file in task_files:
            retries.retry(board, task_file, session.by, new_keys)
    return describe_all_again(session, [task_file.id for task_file in task_files])


def pause(session: Session, task_id: str) -> TaskInfo:
    """Move the task's file to `blocked/`, as a user could by hand, and record who did it."""
    _catch_up_after_crash(session)
    with session.changing("pause") as board, board.locked():
        task_file = session.find(task_id)
        target = board.layout.make(board.layout.folders[State.BLOCKED]) / task_file.path.name
        if task_file.state is State.DONE or target.exists():
            raise MdfleetError(f"{task_file.id} is in {task_file.state}/, so it cannot be paused")
        _require_not_landing(board, [task_file], "pause")
        task_file.path.rename(target)
        actions.pause(board, board.require(task_file.id), session.by)
    return describe_again(session, task_file.id)


def resume(session: Session, task_id: str) -> TaskInfo:
    with session.changing("resume") as board, board.locked():
        task_file = session.find(task_id)
        if view.block_kind(task_file) is not Block.PAUSED:
            fix = f"See what it is waiting for: mdfleet task {shlex.quote(task_file.id)}"
            raise MdfleetError(f"{task_file.id} is not paused", fix)
        retries.retry(board, task_file, session.by)
    return describe_again(session, task_file.id)


def cancel_many(session: Session, task_ids: Iterable[str]) -> list[CancelledTask]:
    _catch_up_after_crash(session)
    with session.changing("cancel") as board:
        history.commit(board)  # The tasks' text must be in the audit trail before their files are deleted.
        with board.locked():
            task_files = _find_all(session, task_ids)
            _require_not_landing(board, task_files, "cancel")
            # Finished tasks come first, so that their error is raised before any other task has been cancelled.
            task_files.sort(key=lambda task_file: task_file.state is not State.DONE)
            for task_file in task_files:
                actions.cancel(board, task_file, session.by)
    for task_file in task_files:
        pull = task_file.record.pull_request
        if pull.stage == "open":
            session.warn(f"Note: {pull.url} stays open. Close it, or merge it yourself.")
    _warn_of_dependents(session, {task_file.id for task_file in task_files if not task_file.record.was_done})
    return [_cancelled(task_file) for task_file in task_files]


def undo(session: Session, task_id: str, last: bool) -> Revert:
    require_flag("last", last)
    with session.changing("undo") as board:
        task_file = session.find(task_id)
        revert_id, landings, dependents = reverts.undo(board, task_file, session.by, last)
    commits = [landed.commit for landed in landings]
    return Revert(revert_id, task_file.id, [dependent.id for dependent in dependents], commits)


def describe_commits(session: Session, revert: Revert) -> list[str]:
    """For a task with follow-ups, a line for each commit that it has on the target: whether it is reverted or stays."""
    task_file = session.find(revert.reverts)
    standing = [landed for landed in reversed(task_file.record.landings) if not landed.undone_by]
    if not any(landed.follow_up for landed in standing):
        return []
    lines = []
    for landed in standing:
        fate = "is reverted" if landed.commit in revert.commits else "stays"
        lines.append(f"{landed.commit[:10]} {fate}: {words.one_line(landed.follow_up or task_file.task.title)}")
    return lines


def _give_answer(session: Session, task_file: TaskFile, text: str, note: str) -> None:
    note = require_text("note", note)
    if words.one_line(note):
        answer_notes.answer_with_note(session.board, task_file, text, note, session.by)
    else:
        answers.answer(session.board, task_file, text, session.by)


def _require_fitting_keys(task_files: Iterable[TaskFile], keys: Mapping[str, object]) -> None:
    """In any other task, an experiment's limit would be taken for a custom key and ignored."""
    limits = [key for key in keys if key in task_keys.EXPERIMENT_LIMITS]
    for task_file in task_files:
        if limits and not task_file.task.experiment and not task_file.error:
            raise BadInput(f"`{limits[0]}` is for an experiment, and {task_file.id} is none")


def _require_possible_drops(session: Session, task_id: str, text: str) -> None:
    """An answer such as `drop 7` is refused at once if it cannot be carried out, so that its question stays open."""
    session.require_user("answer")
    task_file = session.find(task_id)
    trials = next_record.drops_in_answer(task_file, require_text("text", text))
    if trials:
        from mdfleet.api import experiments

        experiments.require_droppable(session, task_file, trials)


def _find_unchanged(session: Session, task_id: str, question_id: str | None) -> TaskFile:
    """Find a task. If the caller says which question it saw, that must still be the task's question."""
    task_file = session.find(task_id)
    if question_id is not None and question_id != questions.question_id(session.layout, task_file):
        raise MdfleetError(f"{task_file.id} has changed since that question, so nothing was sent", "Look at it again.")
    return task_file


def _open_question_of(board: Board, experiment: TaskFile) -> TaskFile | None:
    """An answer to an experiment that is not blocked is meant for the question that one of its trials has asked."""
    open_ids = [question.id for question in trial_questions.read_all(board, experiment.id) if question.is_open]
    if len(open_ids) > 1:
        raise MdfleetError(f"{experiment.id} has several questions", f"Answer one of {words.listing(open_ids, 10)}.")
    if not open_ids:
        return None
    return board.require(open_ids[0])


def _find_all(session: Session, task_ids: Iterable[str]) -> list[TaskFile]:
    """Find each task once, however often it is named."""
    # A string is refused, because each of its letters would be taken for the prefix of an id.
    if isinstance(task_ids, str) or not isinstance(task_ids, Iterable):
        raise BadInput("`ids` must be a list of ids")
    found = {}
    for task_id in task_ids:
        task_file = session.find(task_id)
        found[task_file.id] = task_file
    return list(found.values())


def _catch_up_after_crash(session: Session) -> None:
    """`_require_not_landing` runs under the board's lock, so any fetch that it needs comes first."""
    layout = session.layout
    if landing_marks.task_ids(layout) and not supervisor_status.read(layout):
        from mdfleet.landing.already_landed import fetch_interrupted_targets  # This import is slow.

        fetch_interrupted_targets(layout)


def _require_not_landing(board: Board, task_files: Iterable[TaskFile], verb: str) -> None:
    """Refuse to stop work that is on its way to the target, or is there although its file is not yet in `done/`."""
    from mdfleet.landing.already_landed import landed_commit  # This import is slow, and few commands need it.

    layout = board.layout
    for task_file in task_files:
        if task_file.record.phase is not Phase.LANDING:
            continue
        undo_command = f"mdfleet undo {shlex.quote(task_file.id)}"
        if landing_marks.read(layout, task_file.id) and supervisor_status.read(layout):
            cause = f"{task_file.id} is landing at this moment, so it is too late to {verb} it"
            raise MdfleetError(cause, f"Once it is done, you can take it back: {undo_command}")
        commit = landed_commit(layout, task_file.id, task_file.record)
        if commit:
            cause = f"{task_file.id} has landed as {commit[:10]}, so it is too late to {verb} it"
            raise MdfleetError(cause, f"`mdfleet run` moves it to done/. Then you can take it back: {undo_command}")


def _cancelled(task_file: TaskFile) -> CancelledTask:
    state = State.DONE.value if task_file.record.was_done else None
    return CancelledTask(task_file.id, state, task_file.record.claim.ref or None)


def _warn_of_dependents(session: Session, cancelled: set[str]) -> None:
    unfinished = session.board.scan().task_files.values()
    waiting = [task_file.id for task_file in unfinished if cancelled.intersection(task_file.task.depends_on)]
    if waiting:
        session.warn(f"Note: {words.listing(waiting)} will wait until you cancel them too, or edit their depends_on.")
