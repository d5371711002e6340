"""What people should know of, read from the board as it stands, so that nothing is lost with an event."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mdfleet import words
from mdfleet.model import names
from mdfleet.model.record import Record
from mdfleet.model.states import Block, State
from mdfleet.store import control
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.system import files

_TAKES_YES = (Block.PLAN, Block.REVIEW, Block.LANDING)
BLOCKED, PAUSE, EXPERIMENT = "blocked", "pause", "experiment"


@dataclass(frozen=True)
class NewsItem:
    key: str  # the same for as long as it is the same news
    kind: str
    title: str
    text: str
    task: str = ""
    answerable: bool = False
    options: tuple[str, ...] = ()


def question_key(task_id: str, record: Record) -> str | None:
    """Differs for each time that a task is blocked, even in the same words, but not for edits to its file."""
    if record.state is not State.BLOCKED:
        return None
    return _key(
        task_id,
        record.filed,
        record.claim.time,
        record.left,
        record.question.kind,
        record.question.text,
        record.question.options,
    )


def blocked(task_file: TaskFile) -> NewsItem | None:
    record = task_file.record
    key = question_key(task_file.id, record)
    if key is None or task_file.state is not State.BLOCKED or record.question.kind in (None, Block.PAUSED):
        return None
    text = record.question.text or ""
    if record.question.kind is Block.BROKEN:
        return NewsItem(key, BLOCKED, f"{task_file.id} needs mending", text, task_file.id)
    if record.question.kind is Block.BUDGET:
        text += "\n\nTo go on, answer with a new budget, like $10."
        return NewsItem(key, BLOCKED, f"{task_file.id} has spent its budget", text, task_file.id, True)
    if record.question.kind is not Block.QUESTION and task_file.question:
        # The file has the plan or the failure as well; its last paragraphs are the options and how to type there.
        text = task_file.question.strip().rsplit("\n\n", 2 if record.question.options else 1)[0]
    if record.question.default:
        text += f"\n\nWithout an answer by {words.moment(record.question.default_at)}: {record.question.default}"
    options = record.question.options or (("yes",) if record.question.kind in _TAKES_YES else ())
    return NewsItem(key, BLOCKED, f"{task_file.id}: {task_file.task.title}", text, task_file.id, True, options)


class News:
    def __init__(self, board: Board, since: float) -> None:
        """Experiments that ended before `since` are no news."""
        self._board, self._since = board, since
        self._done_signature: object = None
        self._done: dict[str, NewsItem | None] = {}

    def read(self, notices: Iterable[str]) -> list[NewsItem]:
        """`notices` are the supervisor's."""
        return [*self._questions(), *self._pauses(notices), *self._experiments()]

    def _questions(self) -> Iterator[NewsItem]:
        for task_file in filter(None, map(self._board.get, self._ids(State.BLOCKED))):
            if not task_file.answer and (item := blocked(task_file)):
                yield item

    def _pauses(self, notices: Iterable[str]) -> Iterator[NewsItem]:
        asked = control.read(self._board.layout)
        texts = [text for text in notices if text.startswith("Paused: ") or " is set aside " in text]
        if asked.paused_by:
            texts.append(f"Paused by {asked.paused_by}; `mdfleet resume` lets it go on.")
        for text in texts:
            day = time.strftime("%F") if "daily_budget" in text else ""
            title = "The fleet is paused" if text.startswith("Paused") else "An account needs you"
            yield NewsItem(_key(text, asked.resumed, day), PAUSE, "Today's budget is spent" if day else title, text)

    def _experiments(self) -> list[NewsItem]:
        folder = self._board.layout.folders[State.DONE]
        # A folder's time is coarse, so the count of our own moves is looked at too.
        if (signature := (files.signature(folder), self._board.journal.performed)) != self._done_signature:
            known = self._done
            self._done = {i: known[i] if i in known else self._experiment(i) for i in self._ids(State.DONE)}
            self._done_signature = signature
        return list(filter(None, self._done.values()))

    def _experiment(self, task_id: str) -> NewsItem | None:
        board = self._board
        task_file = board.get(task_id) if files.signature(f"{board.layout.notes}/{task_id}/experiment.json") else None
        if task_file is None or task_file.record.work.handed_in < self._since:
            return None
        text = f"{task_file.task.title}\n\n{task_file.record.work.summary}"
        return NewsItem(
            _key(task_id, task_file.record.work.handed_in), EXPERIMENT, f"Experiment {task_id} has finished", text
        )

    def _ids(self, state: State) -> list[str]:
        return sorted(filter(None, map(names.task_id, files.names_in(self._board.layout.folders[state]))))


def _key(*parts: object) -> str:
    return files.digest(json.dumps(parts, sort_keys=True).encode())
