"""The board: what needs a person, and what is at work, next and done."""

from __future__ import annotations

from itertools import islice

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.api.convert import to_dict
from mdfleet.model.states import Phase, State
from mdfleet.reports.need import Kind
from mdfleet.web.cards import card
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page

_SHOWN_ON_BOARD = {"blocked": 12, "doing": 60, "landing": 12, "todo": 8, "done": 8}


def board(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    cards = []
    for question in view.questions[: _SHOWN_ON_BOARD["blocked"]]:
        task_file = view.snapshot.scan.task_files[question["id"]]
        cards.append(card(view, task_file) | {"holds_up": question["holds_up"]})
    doing = list(dashboard.in_state(view, State.DOING))
    at_work = [task_file for task_file in doing if task_file.record.phase is not Phase.LANDING]
    landing = [task_file for task_file in doing if task_file.record.phase is Phase.LANDING]
    groups = {
        "doing": at_work,
        "landing": landing,
        "todo": dashboard.in_state(view, State.TODO),
        "done": dashboard.in_state(view, State.DONE),
    }
    rows = {}
    for name, task_files in groups.items():
        rows[name] = [view.describe(task_file) for task_file in islice(task_files, _SHOWN_ON_BOARD[name])]
    status = dashboard.status()
    counts = to_dict(status.counts) | {"doing": len(at_work), "landing": len(landing)}
    needs = [need for need in status.needs if need.kind is not Kind.BLOCKED]
    to_read = words.listing(dashboard.broke_tests_lately())
    today = to_dict(status.today)
    return render_page(
        request, "board", cards=cards, needs=needs, to_read=to_read, rows=rows, counts=counts, today=today
    )


ROUTES = [Route("/", board)]
