"""The board: what needs a person, and what is at work, held, next and done."""

from __future__ import annotations

from dataclasses import asdict
from itertools import islice

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.api.status import Status
from mdfleet.model.states import Phase, State
from mdfleet.reports.need import Kind
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View
from mdfleet.web.cards import card
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_text
from mdfleet.web.rows import may_be_stuck

_MOST_ROWS = {"doing": 60, "held": 12, "landing": 12, "todo": 8, "done": 8}
_MOST_CARDS = 12
_MOST_NEEDS = 20


def board(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    status = dashboard.status()

    questions = view.questions
    needs = [need for need in status.needs if need.kind is not Kind.BLOCKED]
    listed = len(questions) + len(needs)
    if query_text(request, "needs") != "all":
        questions = questions[:_MOST_CARDS]
        needs = needs[:_MOST_NEEDS]
    cards = []
    for question in questions:
        task_file = view.snapshot.scan.task_files[question["id"]]
        cards.append(card(view, task_file) | {"holds_up": question["holds_up"]})

    started: dict[str, list[Json]] = {"doing": [], "held": [], "landing": []}
    for task_file in dashboard.in_state(view, State.DOING):
        started[_group(view, task_file)].append(view.describe(task_file))
    started["doing"].sort(key=lambda task: not may_be_stuck(task))
    rows = {name: tasks[: _MOST_ROWS[name]] for name, tasks in started.items()}
    for state in (State.TODO, State.DONE):
        first = islice(dashboard.in_state(view, state), _MOST_ROWS[state])
        rows[state] = [view.describe(task_file) for task_file in first]

    return render_page(
        request,
        "board",
        cards=cards,
        needs=needs,
        more_needs=listed - len(cards) - len(needs),
        to_read=words.listing(dashboard.broke_tests_lately()),
        silent=[task for task in started["doing"] if may_be_stuck(task)],
        rows=rows,
        counts=asdict(status.counts) | {name: len(tasks) for name, tasks in started.items()},
        today=_spent_today(status),
    )


def _group(view: View, task_file: TaskFile) -> str:
    """The section for a task in `doing/`. Without a supervisor, only a claim by hand goes on."""
    phase = task_file.record.phase
    if phase is Phase.LANDING:
        return "landing"
    if phase is Phase.BY_HAND:
        return "doing"
    if phase in (Phase.QUEUED, Phase.PULL_REQUEST) or not view.supervisor:
        return "held"
    return "doing"


def _spent_today(status: Status) -> Json:
    cost = status.today.cost_usd
    if cost is None and not status.today_unpriced_runs:
        cost = 0
    return {
        "cost_usd": cost,
        "cost_is_estimate": status.today_cost_is_estimate,
        "unpriced_runs": status.today_unpriced_runs,
    }


ROUTES = [Route("/", board)]
