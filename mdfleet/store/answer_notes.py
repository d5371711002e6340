"""Text that comes with an answer, or in place of one, and that must not change what the answer means."""

from __future__ import annotations

from mdfleet.model import markdown
from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, answers
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


def as_feedback(text: str) -> str:
    """Word an answer so that nothing that reads the task's file can take it for a yes or a no."""
    if markdown.is_yes(text) or markdown.is_no(text):
        return f"Feedback: {text.strip()}"
    return text


def is_only_recorded(question: Question) -> bool:
    """Whether a note is kept from the agent, because a new instruction would change the work that is approved."""
    return question.kind in (Block.REVIEW, Block.LANDING, Block.DECISION) and not question.held_by


def answer_with_note(board: Board, task_file: TaskFile, text: str, note: str, by: str) -> None:
    question = task_file.record.question
    answers.require_answerable(task_file, text)
    if question.kind is Block.QUESTION:
        answers.answer(board, task_file, f"{text}\n\n{note}", by)
        return
    if is_only_recorded(question):
        section = markdown.section(markdown.FOR_THE_RECORD, f"From {by}:", note) + actions.answer_heading(task_file)
        board.amend(task_file, Verb.SENT_NOTE, by, f"for the record: {note}", section)
    else:
        actions.send_note(board, task_file, note, by)
    answers.answer(board, board.require(task_file.id), text, by)
