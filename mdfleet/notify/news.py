"""Finds what the user should be told: all that needs them, finished experiments, and landings that broke the old tests.

News is read from the board as it stands and not from events, so that a missed event loses nothing.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import names
from mdfleet.model.record import Record
from mdfleet.model.states import Block, State
from mdfleet.reports import needs
from mdfleet.reports.need import Kind, Need
from mdfleet.reports.read_first.reasons import broke_tests_unseen, broken_tests
from mdfleet.store import control
from mdfleet.store.board import Board
from mdfleet.store.reader import Reader
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import View
from mdfleet.system import files

# The kinds of news. They are stored in each channel's memory.
BLOCKED = "blocked"
PAUSE = "pause"  # any need but a blocked task
EXPERIMENT = "experiment"
BROKEN_TESTS = "broken tests"

_APPROVALS = (Block.PLAN, Block.REVIEW, Block.LANDING)
_TITLES = {
    Kind.PAUSE: "The fleet is paused",
    Kind.BUDGET: "A budget is spent",
    Kind.ACCOUNT: "An account needs you",
    Kind.LANDING: "Work cannot land",
}


@dataclass(frozen=True)
class NewsItem:
    key: str  # The key stays the same for as long as the item is the same news.
    kind: str
    title: str
    text: str
    task: str = ""
    answerable: bool = False
    options: tuple[str, ...] = ()
    is_about_a_channel: bool = False


def question_key(task_id: str, record: Record) -> str | None:
    """The key changes each time a task is blocked, even with the same question, but not when its file is edited."""
    if record.state is not State.BLOCKED:
        return None
    question = record.question
    return _key(task_id, record.filed, record.claim.time, record.left, question.kind, question.text, question.options)


def describe_blocked(task_file: TaskFile) -> NewsItem | None:
    """Describe a blocked task. There is no news if the task is not blocked, or if the user paused it."""
    task_id = task_file.id
    question = task_file.record.question
    key = question_key(task_id, task_file.record)
    if key is None or task_file.state is not State.BLOCKED or question.kind in (None, Block.PAUSED):
        return None

    text = question.text or ""
    if question.kind is Block.BROKEN:
        return NewsItem(key, BLOCKED, f"{task_id} has an error in its file", text, task_id)
    if question.kind is Block.BUDGET:
        text += "\n\nTo go on, answer with a new budget, like $10."
        return NewsItem(key, BLOCKED, f"{task_id} has spent its budget", text, task_id, answerable=True)

    if question.kind is not Block.QUESTION and task_file.question:
        # The file's version includes the plan or the failure. It ends with the options, if any, and then a hint on
        # typing in the file. Those paragraphs are cut off.
        closing_paragraphs = 2 if question.options else 1
        text = task_file.question.strip().rsplit("\n\n", closing_paragraphs)[0]
    if question.default:
        text += f"\n\nWithout an answer by {words.local_time(question.default_at)}: {question.default}"
    options = question.options
    if not options and question.kind in _APPROVALS:
        options = ("yes",)
    return NewsItem(key, BLOCKED, f"{task_id}: {task_file.task.title}", text, task_id, answerable=True, options=options)


def read_notices(board: Board) -> list[NewsItem]:
    """All that needs the user, but for the blocked tasks. This reads the whole queue."""
    resumed = control.read(board.layout).resumed
    view = View(board)
    items = {}
    for need in needs.collect(view):
        is_starting_or_ending = need.kind is Kind.SUPERVISOR and not view.supervisor
        if need.kind is not Kind.BLOCKED and not is_starting_or_ending:
            key = _notice_key(need, resumed)
            title = _TITLES.get(need.kind, f"{need.task or 'The fleet'} needs you")
            items[key] = NewsItem(key, PAUSE, title, need.text, is_about_a_channel=need.kind is Kind.NOTIFY)
    return list(items.values())


def describe_vanished(layout: Layout) -> NewsItem:
    text = f"The queue at {layout.root} was moved or deleted. Put it back, or restore it with `mdfleet init`."
    return NewsItem(_key(text), PAUSE, _TITLES[Kind.PAUSE], text)


def _notice_key(need: Need, resumed: float) -> str:
    if need.kind is Kind.BUDGET:
        return _key(need.cause, resumed, time.strftime("%F"))
    if need.kind is Kind.ACCOUNT:
        return _key(need.cause, resumed)
    # The same trouble with another time, count or commit in its text is no news.
    cause = re.sub(r"\w*\d\w*", "#", need.cause)
    if need.kind is Kind.PAUSE:
        return _key(cause, resumed)
    return _key(cause, need.task)


class NewsReader:
    """Reads all current news from a board. Work that was handed in before `since` is not news."""

    def __init__(self, board: Board, since: float) -> None:
        self._board = board
        self._since = since
        self._done_signature: object = None
        self._news_of_done: dict[str, list[NewsItem]] = {}

    def read(self, notices: Iterable[NewsItem]) -> list[NewsItem]:
        """`notices` are from `read_notices`. Questions are read afresh, so that an answered one is never sent."""
        return [*self._questions(), *notices, *self._finished()]

    def _questions(self) -> Iterator[NewsItem]:
        for task_id in self._ids_in(State.BLOCKED):
            task_file = self._board.get(task_id)
            if task_file is None or task_file.answer:
                continue
            item = describe_blocked(task_file)
            if item:
                yield item

    def _finished(self) -> list[NewsItem]:
        # A folder's modification time is coarse, so the number of moves that this process made is compared too.
        signature = (files.signature(self._board.layout.folders[State.DONE]), self._board.journal.performed)
        if signature != self._done_signature:
            self._reread_done()
            self._done_signature = signature
        return [item for items in self._news_of_done.values() for item in items]

    def _reread_done(self) -> None:
        reader = Reader(self._board.layout)  # The supervisor's own board must not keep every finished task's record.
        news = {}
        for task_id in self._ids_in(State.DONE):
            if task_id in self._news_of_done:
                news[task_id] = self._news_of_done[task_id]
            else:
                items = [self._finished_experiment(task_id), self._broken_tests(reader, task_id)]
                news[task_id] = [item for item in items if item]
        self._news_of_done = news

    def _broken_tests(self, reader: Reader, task_id: str) -> NewsItem | None:
        record = reader.record(task_id)
        landed = record.last_landing
        if not landed or landed.tests.old_tests_pass is not False or record.work.handed_in < self._since:
            return None  # The task's file is not read for most tasks, since `done/` may be long.
        task_file = reader.get(task_id)
        if task_file is None or not broke_tests_unseen(task_file):
            return None
        paragraphs = [
            task_file.task.title,
            broken_tests(landed.tests).text,
            f"It is {landed.commit[:10]} on {landed.branch or landed.target}.",
            "`mdfleet report` has its evidence, and the commands to see it and undo it.",
        ]
        title = f"Read first: {task_id} changed tests and landed"
        return NewsItem(_key(task_id, landed.commit), BROKEN_TESTS, title, "\n\n".join(paragraphs))

    def _finished_experiment(self, task_id: str) -> NewsItem | None:
        if not files.signature(f"{self._board.layout.notes}/{task_id}/experiment.json"):
            return None
        task_file = self._board.get(task_id)
        if task_file is None or task_file.record.work.handed_in < self._since:
            return None
        work = task_file.record.work
        text = f"{task_file.task.title}\n\n{work.summary}"
        return NewsItem(_key(task_id, work.handed_in), EXPERIMENT, f"Experiment {task_id} has finished", text)

    def _ids_in(self, state: State) -> list[str]:
        ids = [names.task_id(name) for name in files.list_folder(self._board.layout.folders[state])]
        return sorted(task_id for task_id in ids if task_id)


def _key(*parts: object) -> str:
    return files.digest(json.dumps(parts, sort_keys=True).encode())
