"""Acting on the answer to a blocked task's question."""

from __future__ import annotations

import shlex
import time
from dataclasses import replace

from mdfleet import words
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import edit, markdown, values
from mdfleet.model.events import PERSON
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, next_record
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

# This closes the question of a task that was unblocked by an edit instead of an answer.
FIXED_SECTION = markdown.section("Answer", "Mended.")


def answer(
    board: Board, task_file: TaskFile, text: str, by: str, written: bool = False, attended: bool = True
) -> TaskFile:
    """Act on an answer, and add it to the file unless it is `written` there already.

    `attended` is False for a default answer, which does not give the task fresh attempts.
    """
    question = task_file.record.question
    require_answerable(task_file, text)
    if question.kind is Block.ECHO and markdown.is_no(text):
        return board.move(task_file, Move.CANCEL, by, "not to be run again")
    if task_file.record.is_asking_to_reopen and markdown.is_no(text):
        return actions.cancel(board, task_file, by)
    if question.held_by and not markdown.is_yes(text):
        return _keep_on_hold(board, task_file, text, by, written)
    resumes_review = question.for_review and _is_unedited(task_file)
    if question.kind is Block.BUDGET:
        task_file = _set_budget(board, task_file, text.strip(), written)

    record = task_file.record
    if attended:
        record = next_record.with_fresh_attempts(record)
    drops = next_record.drops_in_answer(task_file, text)
    if drops:
        record = next_record.with_drops(record, drops)
    elif markdown.is_yes(text):
        record = next_record.approved(record)
    elif question.kind is Block.REVIEW:
        record = record.with_outcome("failed")
    section = "" if written else markdown.section("Answer", markdown.verbatim(text))
    if record.relations.is_question:
        return board.move(task_file, Move.CLOSE_QUESTION, by, text, section)
    if resumes_review and not drops:
        record = _answered_for_review(record, task_file.text() + section)
    return board.move(task_file, Move.ANSWER, by, text, section, record)


def answer_by_default(board: Board, task_file: TaskFile) -> None:
    default = task_file.record.question.default
    text = f"{default}\n\n(Nobody answered by {words.local_time(time.time())}, so this default was taken.)"
    answer(board, task_file, text, "its default", attended=False)


def unblock_for_budget(board: Board, task_file: TaskFile, by: str, why: str) -> None:
    """Let a task go on whose budget has been raised without an answer."""
    record = task_file.record
    if record.question.for_review and _is_unedited(task_file):
        record = _answered_for_review(record, task_file.text() + FIXED_SECTION)
    board.move(task_file, Move.UNBLOCK, by, why, FIXED_SECTION, record)


def unblock_reopened(board: Board, task_file: TaskFile, record: Record) -> TaskFile:
    """Let a task go on whose pull request has been reopened. Its agent runs only if it has something new to read."""
    record = replace(record, landing=replace(record.landing, ready=True))
    section = markdown.section("Answer", "Yes")  # A bare yes is no new instruction.
    return board.move(task_file, Move.UNBLOCK, PERSON, "its pull request was reopened", section, record)


def require_answerable(task_file: TaskFile, text: str) -> None:
    if task_file.state is not State.BLOCKED:
        fix = ""
        if task_file.state is not State.DONE:
            fix = f'To tell it something, use: mdfleet send {shlex.quote(task_file.id)} "..."'
        raise MdfleetError(f"{task_file.id} is in {task_file.state}/ and has asked nothing", fix)
    question = task_file.record.question
    if question.kind is Block.BROKEN:
        raise MdfleetError(f"{task_file.id} needs its file fixed, not an answer: {question.text}")
    if not words.one_line(text):
        raise BadInput("the answer is empty", "Type something.")


def _is_unedited(task_file: TaskFile) -> bool:
    """Whether the task is as its author last read it, apart from the answer to its last question."""
    before_answer, heading, _ = task_file.text().rpartition(actions.ANSWER_HEADING.rstrip())
    return markdown.fingerprint(before_answer + heading) == task_file.record.work.instructions


def _answered_for_review(record: Record, text: str) -> Record:
    """The answer is for the reviewer, so the work goes on without its author having read it."""
    work = replace(record.work, instructions=markdown.fingerprint(text))
    return replace(record, work=work, landing=replace(record.landing, ready=True))


def _set_budget(board: Board, task_file: TaskFile, budget: str, written: bool) -> TaskFile:
    try:
        values.parse_budget(budget)
    except BadInput as error:
        if written:
            return task_file  # the answer is taken, and the task is blocked again with a place for another
        raise BadInput(f"{task_file.id} needs a new budget as its answer", error.fix) from None
    return board.rewrite(task_file, edit.set_keys(task_file.data(), {"budget": budget}))


def _keep_on_hold(board: Board, task_file: TaskFile, text: str, by: str, written: bool) -> TaskFile:
    """Take an answer other than yes. The task stays in `blocked/`, with a new place to type in."""
    section = markdown.question("It stays here until you type yes below, or change the keys named above.")
    if not written:
        section = markdown.section("Answer", text) + "\n" + section
    board.amend(task_file, Verb.KEPT_ON_HOLD, by, text, section)
    return board.require(task_file.id)
