"""Running a task again, or asking for more of one that is done."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.model import edit, markdown, new_text
from mdfleet.model.lenient_keys import NOBODY
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, State
from mdfleet.store import actions, follow_ups, next_record
from mdfleet.store.board import Board
from mdfleet.store.drafting import validate
from mdfleet.store.task_file import TaskFile


def retry(board: Board, task_file: TaskFile, by: str, keys: edit.Keys | None = None) -> TaskFile:
    """Run a task again with fresh attempts. An unfinished task keeps its work.

    A finished task whose file has new text gets a follow-up instead.
    """
    with board.locked():
        if task_file.record.relations.is_question:
            return _close_moved_question(board, task_file, by)
        if keys:
            data = edit.set_keys(task_file.data(), keys)
            config = load_config(board.layout)
            task = validate(config, task_file.id, data)
            if keys.keys() & {"agent", "model"} and config.resolve(task).escalate:
                data = edit.set_keys(data, {"escalate": NOBODY})  # The user's choice keeps the task.
            task_file = board.rewrite(task_file, data)
        request = follow_ups.typed_request(board, task_file)
        if request:
            return _reopen(board, task_file, request, by, _typed_for_trials(task_file, request, by))
        old = task_file.record
        record = old
        if task_file.task.experiment:
            record = _retried_experiment(task_file)
        elif State.DONE in (task_file.state, old.state):
            record = next_record.without_work(old)
        record = next_record.with_fresh_attempts(replace(record, claim=replace(record.claim, person=None)))
        if old.question.held_by:
            record = next_record.overruling(record, old.question.held_by)
        elif record.question.kind and markdown.is_yes(markdown.question_and_answer(task_file.text())[1]):
            # Users often type their yes and then move the file, without waiting for it to move by itself.
            record = next_record.approved(record)
        if _goes_back_to_waiting(old) and not keys:
            record = replace(record, landing=replace(record.landing, ready=True))
        origin = old.state or task_file.state
        why = "with fresh attempts"
        if origin is not State.TODO:
            why = f"back from {origin}/ {why}"
        return board.move(task_file, Move.RETRY, by, why, record=record)


def follow_up(board: Board, task_file: TaskFile, text: str, by: str) -> TaskFile:
    """Ask for more of a task that is done. An experiment goes on with its trials, which get the message."""
    if task_file.record.relations.is_question or task_file.record.step:
        raise MdfleetError(f"{task_file.id} is done, and was only a part of another task", "Send it to that task.")
    typed = follow_ups.typed_request(board, task_file)
    sections = [_typed_for_trials(task_file, typed, by), actions.message_section(by, text, quoted=False)]
    return _reopen(board, task_file, text, by, "\n".join(filter(None, sections)))


def _typed_for_trials(task_file: TaskFile, request: str, by: str) -> str:
    """Trials are given only the description and the messages, so text that was typed elsewhere becomes a message."""
    if not task_file.task.experiment:
        return ""
    text = task_file.text()
    messages = [section.text for section in markdown.sections(text) if section.name == "Message"]
    given = "\n".join([markdown.without_sections(text), *messages])
    unread = [line for line in request.split("\n") if line not in given and not markdown.opens_section(line)]
    if not unread:
        return ""
    return actions.message_section(by, "\n".join(unread), quoted=False)


def _reopen(board: Board, task_file: TaskFile, request: str, by: str, section: str) -> TaskFile:
    if task_file.task.experiment:
        record = next_record.reopened_experiment(task_file.record)
    else:
        record = follow_ups.begin(board, task_file, next_record.without_work(task_file.record), request)
    return board.move(task_file, Move.FOLLOW_UP, by, new_text.title(request) or request, section, record)


def _close_moved_question(board: Board, task_file: TaskFile, by: str) -> TaskFile:
    """A trial's question is no work for an agent, so one that is moved to `todo/` goes to `done/`."""
    if task_file.state in (State.BLOCKED, State.DONE):
        raise MdfleetError(f"{task_file.id} is a trial's question, and has nothing to run", "Answer it in its file.")
    _, typed = markdown.question_and_answer(task_file.text())
    return board.move(task_file, Move.CLOSE_QUESTION, by, typed or "with no answer")


def _retried_experiment(task_file: TaskFile) -> Record:
    """An experiment that is moved back with no answer goes on with its trials, even from the review of its gains."""
    record = task_file.record
    if State.DONE in (task_file.state, record.state):
        return next_record.reopened_experiment(record)
    question = record.question
    _, typed = markdown.question_and_answer(task_file.text())
    drops = next_record.drops_in_answer(task_file, typed)
    if drops:
        return next_record.with_drops(record, drops)
    if question.kind is Block.REVIEW and not typed and not record.lands_by_pull_request:
        return next_record.reopened_experiment(record)
    if question.kind is Block.DECISION:
        return replace(record, workflow=replace(record.workflow, ends_now=False))
    return record


def _goes_back_to_waiting(record: Record) -> bool:
    """Whether the task was paused, or its pull request closed, when its agent had nothing to do."""
    was_paused = record.question.kind is Block.PAUSED and record.landing.ready
    return record.lands_by_pull_request and (was_paused or record.is_asking_to_reopen)
