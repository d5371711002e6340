"""The page of a task whose file is gone: one that was cancelled, or a step that its workflow has finished with."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mdfleet.api import cancelled
from mdfleet.api.cancelled import CancelledWork
from mdfleet.api.errors import NoSuchTask
from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.store.audit import reader
from mdfleet.store.task_log import TaskLog
from mdfleet.web import attachments, task_tabs, task_text
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page

_TABS = ("task", "diff", "log", "history")


def page(request: Request, error: NoSuchTask) -> Response:
    """Raises `error` if there has never been such a task."""
    dashboard = Dashboard.of(request)
    task_id = request.path_params["id"]
    if not names.task_id(f"{task_id}.md"):
        raise error
    found = cancelled.describe(dashboard, cancelled.find_all(dashboard, only=task_id))
    if found:
        return _cancelled_page(request, found[0])

    history = reader.task_history(dashboard.layout, task_id)
    if not history:
        raise error
    parent = dashboard.board.get(task_id.rpartition(".")[0] or task_id)
    values: dict[str, Any] = {"parent": None, "log_text": "", "lines": history[::-1]}
    if parent:
        step_log = TaskLog(dashboard.layout, parent.id).read_step(task_id)
        values |= {"parent": dashboard.describe(parent), "log_text": task_tabs.end_of_log(step_log)}
    is_done = dashboard.board.record(task_id).state is State.DONE
    return render_page(request, "task/finished", task_id=task_id, is_done=is_done, **values)


def _cancelled_page(request: Request, work: CancelledWork) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    tab = request.path_params.get("tab")
    if tab not in _TABS:
        tab = "task"
    waiting = [view.describe(other) for other in view.unfinished() if work.id in other.needs]
    content = _content(request, work, tab)
    return render_page(request, "task/cancelled", work=work, waiting=waiting, tabs=_TABS, tab=tab, content=content)


def _content(request: Request, work: CancelledWork, tab: str) -> Any:
    dashboard = Dashboard.of(request)
    if tab == "task":
        return task_text.split(dashboard, attachments.without_file(dashboard, work.id), work.text)
    if tab == "log":
        return task_tabs.end_of_log(TaskLog(dashboard.layout, work.id).read())
    if tab == "history":
        return reader.task_history(dashboard.layout, work.id)[::-1]
    diff = cancelled.diff_of(dashboard, work)
    return task_tabs.diff_page(diff, request, "The work that was done before it was cancelled.")
