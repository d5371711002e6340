"""The server's state: its `Fleet`, and one recent view of the queue that all requests share."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from starlette.requests import Request

from mdfleet.api.errors import NoSuchTask
from mdfleet.api.fleet import Fleet
from mdfleet.api.session import Session
from mdfleet.api.status import Status
from mdfleet.model import names
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import RunRecord
from mdfleet.reports import merge_queues, needs
from mdfleet.reports.read_first.reasons import broke_tests_unseen
from mdfleet.store.board import Board
from mdfleet.store.notes.search import TaskSearch
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View
from mdfleet.system import files
from mdfleet.web.archive import Archive

logger = logging.getLogger(__name__)

# A view is kept for ten times as long as it took to read, within these bounds in seconds.
_VIEW_LIFETIME_FACTOR = 10
_MIN_VIEW_LIFETIME = 1
_MAX_VIEW_LIFETIME = 5
# The board points to the report if one of the latest finished tasks broke the old tests within the report's period.
_LATEST_FINISHED = 200
_REPORT_SECONDS = 12 * 3600


class SharedView(View):
    """A view that also keeps what several requests would each work out from it."""

    status: Status | None = None
    broke_tests: list[str] | None = None

    @cached_property
    def questions(self) -> list[Json]:
        return needs.questions(self)


class Dashboard(Session):
    """The session behind the dashboard's `fleet`. Pages poll every few seconds, so it reads through caches."""

    accepts_prefixes = False

    def __init__(self, board: Board, by: str) -> None:
        super().__init__(board, by, warn=logger.debug)  # The board page shows problems as notices.
        self.fleet = Fleet.from_session(self)
        self.task_search = TaskSearch(board.layout)
        self._archive = Archive(board.layout)
        self._view_lock = threading.Lock()
        self._view: SharedView | None = None
        self._view_version: object = None
        self._view_expires = 0.0

    @staticmethod
    def of(request: Request) -> Dashboard:
        dashboard: Dashboard = request.app.state.dashboard
        return dashboard

    def find(self, task_id: str) -> TaskFile:
        """Accept only a whole id. With a prefix, a late tap on a task that is gone could act on another task."""
        if names.task_id(f"{task_id}.md"):
            task_file = self.board.get(task_id)
            if task_file:
                return task_file
        raise NoSuchTask(f"no task {task_id}", "The Tasks page can search for it.")

    def view(self) -> SharedView:
        """Return the shared view. A move shows at once, and an edit within a file shows when the view expires."""
        self.require_queue()
        with self._view_lock:
            version = self._queue_version()
            started = time.monotonic()
            if self._view is None or version != self._view_version or started > self._view_expires:
                self._view = SharedView(self.board)
                self._view_version = version
                lifetime = _VIEW_LIFETIME_FACTOR * (time.monotonic() - started)
                self._view_expires = started + min(max(lifetime, _MIN_VIEW_LIFETIME), _MAX_VIEW_LIFETIME)
            return self._view

    def describe(self, task_file: TaskFile) -> Json:
        return self.view().describe(task_file)

    def finished(self, queue_view: View) -> Iterable[TaskFile]:
        return self._archive.finished(queue_view.snapshot.scan)

    def runs_today(self) -> list[RunRecord]:
        return self._archive.runs_today()

    def catch_up_history(self) -> None:
        """Do nothing, because a page that polls must not commit. The supervisor commits changes to the files."""

    def status(self) -> Status:
        """Return the status, worked out once for each view. A request never waits for the cluster."""
        view = self.view()
        if view.status is None:
            view.status = self.fleet.status(ask_cluster=False)
        return view.status

    def broke_tests_lately(self) -> list[str]:
        """Return the ids of the tasks whose recent landings fail the old tests, worked out once for each view."""
        view = self.view()
        if view.broke_tests is None:
            latest = islice(self.finished(view), _LATEST_FINISHED)
            recent = [task_file for task_file in latest if task_file.modified > view.snapshot.now - _REPORT_SECONDS]
            view.broke_tests = [task_file.id for task_file in recent if broke_tests_unseen(task_file)]
        return view.broke_tests

    def in_state(self, view: View, state: State) -> Iterable[TaskFile]:
        """Return a folder's tasks in scheduling order or, for `done/`, latest first.

        The tasks that are landing come last in `doing/`, in the order of the merge queue.
        """
        if state is State.DONE:
            return self.finished(view)
        found = (task_file for task_file in view.unfinished() if task_file.state is state)
        if state is not State.DOING:
            return found
        at_work = [task_file for task_file in found if task_file.record.phase is not Phase.LANDING]
        return at_work + merge_queues.in_order(view)

    def _queue_version(self) -> object:
        """Return a value that changes whenever a task moves, or the lanes or settings are replaced."""
        layout = self.layout
        watched = (*layout.folders.values(), layout.private, layout.private / "notices", layout.lanes, layout.settings)
        return [self.board.journal.performed, *map(files.signature, watched)]
