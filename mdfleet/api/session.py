"""What every operation needs: which queue it works on, who is acting, and how changes reach the audit trail.

Every command opens a session, so the modules that only some commands need are imported late.
"""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.api.arguments import require_path, require_text
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.store import task_ids
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system.login import login_name

if TYPE_CHECKING:
    from mdfleet.model.usage import RunRecord
    from mdfleet.store.view import Json, View

logger = logging.getLogger(__name__)

Warn = Callable[[str], None]


class Session:
    """One user's access to one queue. The dashboard and the phone override the parts that differ for them.

    `folder` is where the user works. It is the base of relative paths, and it tells the central queue which
    repository is meant. `run` is set when the caller is an agent inside a run.
    """

    # Where the user cannot give `repo`, a central queue takes a task without it, and the user adds it to the file.
    can_name_a_repository = True
    accepts_prefixes = True  # whether the start of a task's id will do

    def __init__(
        self,
        board: Board,
        by: str,
        folder: Path | None = None,
        run: RunFolder | None = None,
        warn: Warn | None = None,
    ) -> None:
        self.board = board
        self.layout = board.layout
        self.by = by
        self.folder = folder
        self.run = run
        self.warn: Warn = warn or logger.warning

    @property
    def is_sandboxed(self) -> bool:
        """Whether the caller is an agent in a sandbox, which must not be given what this process can read."""
        return self.run is not None and self.run.relay.exists()

    def find(self, task_id: str) -> TaskFile:
        """Return the task with this id, file name or unique prefix."""
        if not isinstance(task_id, str):
            raise BadInput("a task's id must be a string", "For a TaskInfo, give its `id`.")
        self.require_queue()
        return task_ids.find_task(self.board, task_id)

    def view(self) -> View:
        """Read the whole queue."""
        from mdfleet.store.view import View

        self.require_queue()
        return View(self.board)

    def describe(self, task_file: TaskFile) -> Json:
        from mdfleet.store import view

        return view.describe(self.board, task_file)

    def finished(self, queue_view: View) -> Iterable[TaskFile]:
        return queue_view.finished()

    def runs_today(self) -> list[RunRecord]:
        from mdfleet.store import view

        return view.runs_today(self.board)

    def require_queue(self) -> None:
        """Raise if the queue has been deleted since the session began, so that it is not taken for an empty queue."""
        if not self.layout.present:
            raise locate.vanished_error(self.layout)

    def warn_of_problems(self, problems: Iterable[str]) -> None:
        for problem in problems:
            self.warn(f"Warning: {problem}")

    def require_user(self, command: str) -> None:
        if self.run or RunFolder.current():  # An agent may not change another queue either.
            raise refused_inside_a_run(f"mdfleet {command}")

    @contextlib.contextmanager
    def changing(self, command: str) -> Iterator[Board]:
        """Yield the board for a user to change, and afterwards bring the changes into the audit trail."""
        from mdfleet.store.audit.authors import Authors

        self.require_user(command)
        self.require_queue()
        # Another process may make the commit, and it would not know who this user is to git.
        self.board.journal.authors[self.by] = Authors(self.layout).identity_of(self.by)
        events_before = self.board.journal.performed
        try:
            yield self.board
        finally:
            if self.board.journal.performed != events_before:
                self.update_audit_trail()

    def update_audit_trail(self) -> None:
        from mdfleet.api import audit

        try:
            audit.commit_soon(self.board)
        except MdfleetError as error:
            self.warn(f"That is done, but the audit trail is behind and will catch up: {error}")

    def catch_up_history(self) -> None:
        """Commit what was done in the files since the last commit, so that a task's history includes it."""
        from mdfleet.store.audit import history

        if not self.run:
            with contextlib.suppress(MdfleetError, OSError):  # A read-only queue still has a history to show.
                history.commit(self.board, patient=True)


def open_session(path: str | os.PathLike[str] | None, by: str | None = None, warn: Warn | None = None) -> Session:
    """Open the queue at or around `path`. With no path, open the one that the CLI would use."""
    run = RunFolder.current()
    if path is None:
        folder = _current_folder()
        layout = _layout_of_run(run) if run else locate.find(None)
    else:
        folder = require_path("path", path).resolve()
        layout = locate.find_around(folder)
        if run and _layout_of_run(run).root != layout.root:
            run = None

    board = Board(layout)
    if not run and board.journal.interrupted:
        # Taking the lock completes the interrupted change, if this process may write.
        with contextlib.suppress(OSError), board.locked():
            pass
    return Session(board, require_text("by", by or login_name()), folder, run, warn)


def refused_inside_a_run(command: str) -> MdfleetError:
    return MdfleetError(f"`{command}` is not for use inside a run", 'Ask a person: mdfleet ask "question"')


def _current_folder() -> Path | None:
    try:
        return Path.cwd()
    except FileNotFoundError:  # The folder was deleted, but `--queue` can still name a queue.
        return None


def _layout_of_run(run: RunFolder) -> Layout:
    return Layout(Path(run.info().queue))
