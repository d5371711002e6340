"""The HTML pages. Each is rendered whole; the browser keeps it live by fetching it again and patching what differs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet import words
from mdfleet.api.convert import to_dict
from mdfleet.api.status import Status
from mdfleet.api.tasks import find_to_read, parse_state
from mdfleet.api.trials import FinishedTrial
from mdfleet.model.states import Block, Phase, State
from mdfleet.reports import outline
from mdfleet.reports.need import Kind
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import View, block_kind
from mdfleet.system import files
from mdfleet.web import artifacts, json_api, render, task_tabs
from mdfleet.web.cards import card
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.params import query_number, query_text
from mdfleet.workflows.experiment.state import TrialStatus

_SHOWN_ON_BOARD = {"blocked": 12, "doing": 60, "landing": 12, "todo": 8, "done": 8}
_LIST_ORDER = (State.BLOCKED, State.DOING, State.TODO, State.DONE)
_PAGE_SIZE = 50
# An agent can write to the notes, so a plot must run no script, even when it is opened by itself.
_PLOT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox; frame-ancestors 'none'"


def _render(request: Request, template: str, **values: Any) -> Response:
    """Render a page, with the values that base.html needs."""
    dashboard = Dashboard.of(request)
    project = dashboard.view().snapshot.config.project
    name = Path(project).name if project else "central queue"
    status = dashboard.status()
    return render.page(
        template, fleet=status, halted=_halted(status), project=name, query=request.query_params, **values
    )


def _halted(status: Status) -> str | None:
    """The header's word for a fleet that starts no run, although it may have a supervisor."""
    kinds = {need.kind for need in status.needs if not need.task}
    if status.running and Kind.SUPERVISOR in kinds:
        return "Stuck"
    if status.paused or (status.running and kinds & {Kind.PAUSE, Kind.BUDGET}):
        return "Paused"
    return None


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
    return _render(request, "board", cards=cards, needs=needs, to_read=to_read, rows=rows, counts=counts, today=today)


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
    return _render(request, "tasks", rows=rows, number=number, more=len(found) > _PAGE_SIZE)


def _matching(dashboard: Dashboard, view: View, states: Iterable[State], query: str) -> Iterator[TaskFile]:
    """Yield the tasks that have each word of the query in their id, title, lane or labels."""
    query_words = query.casefold().split()
    for state in states:
        for task_file in dashboard.in_state(view, state):
            task = task_file.task
            text = " ".join([task_file.id, task.title, task.lane or "", *task.labels]).casefold()
            if all(word in text for word in query_words):
                yield task_file


def task(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    task_file = find_to_read(dashboard, request.path_params["id"])
    tabs = task_tabs.names(task_file)
    tab = request.path_params.get("tab", "task")
    if tab not in tabs:
        raise HTTPException(404, f"{task_file.id} has no {tab}")
    asked = card(view, task_file) if task_file.state is State.BLOCKED else None
    content = task_tabs.content(dashboard, task_file, tab, query_text(request, "agent"))
    described = view.describe(task_file)
    if isinstance(task_file, FinishedTrial):
        described |= task_file.figures()
    values = {"asked": asked, "tabs": tabs, "tab": tab, "content": content, "actions": _actions(task_file)}
    return _render(request, "task", task=described, **values)


def _actions(task_file: TaskFile) -> list[str]:
    """The buttons of a task's page."""
    if isinstance(task_file, FinishedTrial):
        return ["drop"] if task_file.row.status is TrialStatus.KEEP else []
    actions = ["retry"]
    if task_file.state in (State.TODO, State.DOING):
        actions.append("pause")
    if task_file.state is not State.DONE:
        actions.append("cancel")
    is_under_way = task_file.state is State.DOING or block_kind(task_file) is Block.PAUSED
    if task_file.task.experiment and task_file.runs_workflow and is_under_way:
        actions.append("finish")
    return actions


def plot(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    notes = dashboard.layout.notes
    path = notes / dashboard.find(request.path_params["id"]).id / "progress.svg"
    svg = ""
    if path.resolve().is_relative_to(notes.resolve()):  # An agent could have replaced the plot with a symlink.
        svg = files.read_text(path)
    if not svg:
        raise HTTPException(404, "this task has no plot")
    return Response(svg, media_type="image/svg+xml", headers={"content-security-policy": _PLOT_POLICY})


def add(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    lane_names = list(dashboard.view().snapshot.config.lanes)
    return _render(request, "add", lanes=lane_names, central=dashboard.layout.central)


def lanes(request: Request) -> Response:
    return _render(request, "lanes", lane_map=json_api.get_lanes(request))


def usage(request: Request) -> Response:
    return _render(request, "usage", usage=to_dict(json_api.get_usage(request)))


def report(request: Request) -> Response:
    data = to_dict(json_api.get_report(request))
    sections = outline.sections(data)
    return _render(request, "report", period=outline.title(data), headline=outline.headline(data), sections=sections)


ROUTES = [
    Route("/", board),
    Route("/tasks", tasks),
    Route("/tasks/{id}", task),
    Route("/tasks/{id}/progress.svg", plot),
    Route("/tasks/{id}/artifacts/{name:path}", artifacts.download),
    Route("/tasks/{id}/{tab}", task),
    Route("/add", add),
    Route("/lanes", lanes),
    Route("/usage", usage),
    Route("/report", report),
]
