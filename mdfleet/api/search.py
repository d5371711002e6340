"""Operations that search the tasks and notes, and read one result."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from mdfleet.api.arguments import require_limit, require_text
from mdfleet.api.errors import BadInput, NoSuchTask
from mdfleet.api.session import Session
from mdfleet.api.tasks import has_holdout
from mdfleet.store.notes import search as notes_search
from mdfleet.store.notes.search import SearchHit

__all__ = ["QueueFile", "SearchHit", "search", "show"]


@dataclass(frozen=True)
class QueueFile:
    path: str
    text: str


def search(session: Session, query: str, limit: int) -> list[SearchHit]:
    query = require_text("query", query).strip()
    if not query:
        raise BadInput("there are no words to look for", "Type something.")
    require_limit(limit)
    session.require_queue()
    return notes_search.find(session.board, query, limit, functools.partial(_visible_text, session))


def show(session: Session, path: str) -> QueueFile:
    require_text("path", path)
    session.require_queue()
    if path not in notes_search.searched_paths(session.layout):
        raise NoSuchTask(f"there is no task or note at {path}", "Give a path as `mdfleet search` prints it.")
    return QueueFile(path, _visible_text(session, path, notes_search.read(session.layout, path)))


def _visible_text(session: Session, path: str, text: str) -> str:
    """Return the text that the caller may see. An agent sees neither a task's `repo` nor a holdout's result."""
    if session.run is None:
        return text

    from mdfleet.runs.workspace import hide_repo_path

    task_id = notes_search.owning_task(path)
    may_hold_result = path.endswith("/report.md") or not path.startswith("notes/")
    if task_id and may_hold_result:
        task_file = session.board.get(task_id)
        if task_file and has_holdout(task_file):
            return ""
    return hide_repo_path(text)
