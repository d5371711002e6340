"""The board as the server holds it: one recent look that all requests share, and the way to change it."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from starlette.requests import Request

from mdfleet import reports
from mdfleet.budgets.accounts import Accounts
from mdfleet.config import locate
from mdfleet.errors import MdfleetError
from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.store import actions, control
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.view import Json, View
from mdfleet.system import files
from mdfleet.web.archive import Archive


class Look(View):
    """A view, with what is worth working out only once for it."""

    def __init__(self, board: Board, archive: Archive) -> None:
        super().__init__(board)
        self._archive = archive
        self.by_state: dict[State, list[TaskFile]] = {state: [] for state in State if state is not State.DONE}
        for task_file in self.unfinished():
            self.by_state[task_file.state].append(task_file)

    def describe(self, task_file: TaskFile) -> Json:
        return super().describe(task_file) | {"question_id": question_id(task_file)}

    def entries(self, state: State) -> Iterator[TaskFile]:
        """In scheduling order, or the latest first if done."""
        return self._archive.finished(self.snapshot.scan) if state is State.DONE else iter(self.by_state[state])

    @cached_property
    def questions(self) -> list[Json]:
        return reports.questions(self)

    @cached_property
    def status(self) -> dict[str, Any]:
        snapshot, layout = self.snapshot, self.board.layout
        notices = [*snapshot.config.problems, *(self.supervisor.notices if self.supervisor else ())]
        notices += [f"{r.describe(key)}." for key, r in Accounts(layout).cooldowns.items() if r.until > snapshot.now]
        today = self._archive.today()
        return {
            "running": self.supervisor is not None,
            "paused": control.read(layout).paused_by is not None,
            "max_concurrent": snapshot.config.settings.max_concurrent,
            "counts": {state.value: len(found) for state, found in self.by_state.items()}
            | {"done": len(snapshot.scan.done)},
            "today": {"tokens": today.tokens, "cost_usd": today.cost_usd},
            "notices": list(dict.fromkeys(notices)),
        }


def question_id(task_file: TaskFile) -> str | None:
    """Each question is appended to the task's file, so no two have the same digest, even in the same words."""
    return task_file.digest[:16] if task_file.state is State.BLOCKED else None


class BoardCache:
    def __init__(self, board: Board, by: str) -> None:
        self.board = board
        self.by = by
        self._archive = Archive(board)
        self._looking = threading.Lock()
        self._look: Look | None = None
        self._marks: object = None
        self._good_until = 0.0

    @staticmethod
    def of(request: Request) -> BoardCache:
        desk: BoardCache = request.app.state.desk
        return desk

    def look(self) -> Look:
        """A move shows at once. An edit in place shows within a second, or up to five where looking is slow."""
        layout = self.board.layout
        if not layout.present:
            raise locate.vanished(layout)
        with self._looking:
            watched = (*layout.folders.values(), layout.private, layout.lanes, layout.settings)
            marks, began = [self.board.journal.performed, *map(files.signature, watched)], time.monotonic()
            if self._look is None or marks != self._marks or began > self._good_until:
                self._look, self._marks = Look(self.board, self._archive), marks
                self._good_until = began + min(max(1, 10 * (time.monotonic() - began)), 5)
            return self._look

    def task_file(self, task_id: str) -> TaskFile:
        """By its whole id: a prefix could turn a late tap on a task that is gone into one on another."""
        if task_file := names.task_id(f"{task_id}.md") and self.board.get(task_id):
            return task_file
        raise actions.NoSuchTask(f"no task {task_id}", "It may have been cancelled.")

    @contextlib.contextmanager
    def acting(self) -> Iterator[Board]:
        """The board, locked. What was done is in the audit trail when this ends."""
        with self.board.locked():
            yield self.board
        with contextlib.suppress(MdfleetError):  # it is in the journal, which the next commit takes up
            history.commit(self.board)
