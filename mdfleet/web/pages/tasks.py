"""The list of all tasks, with its search."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.tasks import parse_state
from mdfleet.model.states import State
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import View
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_number, query_text

_LIST_ORDER = (State.BLOCKED, State.DOING, State.TODO, State.DONE)
_PAGE_SIZE = 50


def tasks(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    state = parse_state(query_text(request, "state"))
    number = query_number(request, "page") or 1
    states = [state] if state else _LIST_ORDER
    matching = _matching(dashboard, view, states, query_text(request, "q") or "")

    start = (number - 1) * _PAGE_SIZE
    found = list(islice(matching, start, start + _PAGE_SIZE + 1))  # One extra task shows that there is a next page.
    rows = [view.describe(task_file) for task_file in found[:_PAGE_SIZE]]
    return render_page(request, "tasks", rows=rows, number=number, more=len(found) > _PAGE_SIZE)


def _matching(dashboard: Dashboard, view: View, states: Iterable[State], query: str) -> Iterator[TaskFile]:
    """Yield the tasks that have each word of the query in their id, title, lane or labels."""
    query_words = query.casefold().split()
    for state in states:
        for task_file in dashboard.in_state(view, state):
            task = task_file.task
            text = " ".join([task_file.id, task.title, task.lane or "", *task.labels]).casefold()
            if all(word in text for word in query_words):
                yield task_file


ROUTES = [Route("/tasks", tasks)]
