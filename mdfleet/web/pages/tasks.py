"""The list of all tasks, with its search, and the list of those that were cancelled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api import cancelled
from mdfleet.api.cancelled import CancelledWork
from mdfleet.api.tasks import parse_state
from mdfleet.model.states import State
from mdfleet.store.notes import search
from mdfleet.store.task_file import TaskFile
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_number, query_text

_LIST_ORDER = (State.BLOCKED, State.DOING, State.TODO, State.DONE)
_PAGE_SIZE = 50


def tasks(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    state = query_text(request, "state")
    terms = search.terms_of(query_text(request, "q") or "")
    number = query_number(request, "page") or 1
    start = (number - 1) * _PAGE_SIZE
    end = start + _PAGE_SIZE + 1  # One extra task shows that there is a next page.

    if state == "cancelled":
        works = _cancelled(dashboard, terms, start, end)
        return render_page(request, "tasks", rows=works[:_PAGE_SIZE], number=number, more=len(works) > _PAGE_SIZE)
    found = list(islice(_matching(dashboard, parse_state(state), terms), start, end))
    view = dashboard.view()
    rows = [view.describe(task_file) for task_file in found[:_PAGE_SIZE]]
    return render_page(request, "tasks", rows=rows, number=number, more=len(found) > _PAGE_SIZE)


def _in_order(dashboard: Dashboard, wanted: State | None) -> Iterator[TaskFile]:
    view = dashboard.view()
    for state in _LIST_ORDER:
        if wanted in (None, state):
            yield from dashboard.in_state(view, state)


def _matching(dashboard: Dashboard, state: State | None, terms: list[str]) -> Iterable[TaskFile]:
    """Return the tasks that `mdfleet search` finds. Those with all the terms in their id or title come first."""
    if not terms:
        return _in_order(dashboard, state)
    ids = dashboard.task_search.matching_ids(terms)
    matching = (task_file for task_file in _in_order(dashboard, state) if task_file.id in ids)
    found = islice(matching, len(ids))  # No finished task is read once all have been found.
    return sorted(found, key=lambda task_file: not _has_all(f"{task_file.id} {task_file.task.title}", terms))


def _cancelled(dashboard: Dashboard, terms: list[str], start: int, end: int) -> list[CancelledWork]:
    deletions = cancelled.find_all(dashboard)
    if not terms:
        return cancelled.describe(dashboard, deletions[start:end])
    works = cancelled.describe(dashboard, deletions)
    return [work for work in works if _has_all(f"{work.id} {work.text}", terms)][start:end]


def _has_all(text: str, terms: list[str]) -> bool:
    folded = search.fold(text)
    return all(term in folded for term in terms)


ROUTES = [Route("/tasks", tasks)]
