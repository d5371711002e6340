"""A task's page, with its tabs and its buttons."""

from __future__ import annotations

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.errors import NoSuchTask
from mdfleet.api.tasks import find_to_read
from mdfleet.api.trials import FinishedTrial
from mdfleet.model.states import State
from mdfleet.system import files
from mdfleet.web import artifacts, attachments, task_actions, task_tabs
from mdfleet.web.cards import card
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages import gone
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_text
from mdfleet.workflows.experiment.results.plot import draw_narrow
from mdfleet.workflows.experiment.saved import read_state


def task(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    try:
        task_file = find_to_read(dashboard, request.path_params["id"])
    except NoSuchTask as error:
        return gone.page(request, error)
    tabs = task_tabs.names(task_file)
    tab = request.path_params.get("tab", "task")
    if tab not in tabs:
        raise HTTPException(404, f"{task_file.id} has no {tab}")
    asked = card(view, task_file) if task_file.state is State.BLOCKED else None
    content = task_tabs.content(dashboard, task_file, tab, request)
    described = view.describe(task_file)
    if isinstance(task_file, FinishedTrial):
        described |= task_file.figures()
    return render_page(
        request,
        "task",
        task=described,
        asked=asked,
        tabs=tabs,
        tab=tab,
        content=content,
        actions=task_actions.buttons(task_file),
        box=task_actions.message_box(task_file),
        landings=task_file.record.landings,
    )


def plot(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    notes = dashboard.layout.notes
    task_file = dashboard.find(request.path_params["id"])
    path = notes / task_file.id / "progress.svg"
    state = None
    if query_text(request, "narrow"):
        state = read_state(dashboard.layout, task_file)
    svg = ""
    if state:
        svg = draw_narrow(state.fixed())
    elif path.resolve().is_relative_to(notes.resolve()):  # An agent could have replaced the plot with a symlink.
        svg = files.read_text(path)
    if not svg:
        raise HTTPException(404, "this task has no plot")
    return Response(svg, media_type="image/svg+xml", headers={"content-security-policy": attachments.IMAGE_POLICY})


ROUTES = [
    Route("/tasks/{id}", task),
    Route("/tasks/{id}/progress.svg", plot),
    Route("/tasks/{id}/artifacts/{name:path}", artifacts.download),
    Route("/tasks/{id}/attachment", attachments.download),
    Route("/tasks/{id}/{tab}", task),
]
