"""The questions of an experiment's trials. Each is a task `ID.question-N` of its own, for which nothing waits.

It is filed straight into `blocked/`, so every face shows it and takes its answer. The answer moves it to `done/`.
"""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.model import edit, markdown, names
from mdfleet.model.record import Question, Record, Relations
from mdfleet.model.states import Block, State
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.run_folder import AgentRequest
from mdfleet.system import files

MOST_OPEN = 10

_LONGEST = 4000
_HINT = "Type your answer below and save: later trials get it. Nothing waits for it. To drop it, delete this file."


class NotAsked(MdfleetError):
    """There is no room for another question."""


class TrialQuestion(NamedTuple):
    id: str
    number: int
    text: str
    answer: str
    is_open: bool


def read_all(board: Board, experiment_id: str) -> list[TrialQuestion]:
    """The experiment's questions, oldest first."""
    question_id = re.compile(rf"{re.escape(experiment_id)}\.question-(\d+)")
    found = []
    for task_id in task_ids.list_ids(board):
        match = question_id.fullmatch(task_id)
        if not match:
            continue
        task_file = board.get(task_id)
        if task_file:
            text, answer = markdown.question_and_answer(task_file.text())
            text = (text or "").removesuffix(_HINT).strip()
            is_open = task_file.state is State.BLOCKED and not answer
            found.append(TrialQuestion(task_id, int(match[1]), text, answer, is_open))
    return sorted(found, key=lambda question: question.number)


def file(board: Board, experiment_id: str, trial: int, ask: AgentRequest, by: str) -> None:
    """Put a trial's question to the user, unless it has been asked before. This is safe to repeat."""
    text = words.shorten(words.printable(ask.text).strip(), _LONGEST)
    with board.locked():
        earlier = read_all(board, experiment_id)
        if any(f"{question.text}\n\n".startswith(f"{_as_read_back(text)}\n\n") for question in earlier):
            return
        if sum(question.is_open for question in earlier) >= MOST_OPEN:
            raise NotAsked(f"{MOST_OPEN} questions of {experiment_id} are unanswered already")
        number = max((question.number for question in earlier), default=0) + 1
        task_id = f"{experiment_id}.question-{number}"
        if not names.task_id(f"{task_id}.md"):
            raise NotAsked(f"the id {experiment_id} leaves no room for `.question-{number}`")

        now = time.time()
        question = Question(Block.QUESTION, text, tuple(ask.options), ask.default, now + ask.after)
        keys = {"parent": experiment_id, "repo": board.require(experiment_id).task.repo or ""}
        heading = edit.compose(f"A question from trial {trial} of {experiment_id}", "", keys)
        section = markdown.question(_describe(question), question.options, _HINT)
        data = f"{heading}\n{section}".encode(errors="replace")
        relations = Relations(sponsor=experiment_id, is_question=True)
        record = Record(State.BLOCKED, digest=files.digest(data), filed=now, question=question, relations=relations)
        board.file(task_id, data, by, text, record, to=State.BLOCKED)


def _as_read_back(text: str) -> str:
    return markdown.unquote(markdown.quote(text))


def _describe(question: Question) -> str:
    text = markdown.quote(question.text or "")
    if question.default is None:
        return text
    due = words.local_time(question.default_at)
    return f"{text}\n\nWithout an answer by {due}, it takes: {words.one_line(question.default, 500)}"
