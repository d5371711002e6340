"""A task's page, with its tabs and its buttons."""

from __future__ import annotations

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.tasks import find_to_read
from mdfleet.api.trials import FinishedTrial
from mdfleet.model.states import Block, State
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import block_kind
from mdfleet.system import files
from mdfleet.web import artifacts, task_tabs
from mdfleet.web.cards import card
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page
from mdfleet.workflows.experiment.state import TrialStatus

# An agent can write to the notes, so a plot must run no script, even when it is opened by itself.
_PLOT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox; frame-ancestors 'none'"


def task(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    task_file = find_to_read(dashboard, request.path_params["id"])
    tabs = task_tabs.names(task_file)
    tab = request.path_params.get("tab", "task")
    if tab not in tabs:
        raise HTTPException(404, f"{task_file.id} has no {tab}")
    asked = card(view, task_file) if task_file.state is State.BLOCKED else None
    content = task_tabs.content(dashboard, task_file, tab, request)
    described = view.describe(task_file)
    if isinstance(task_file, FinishedTrial):
        described |= task_file.figures()
    values = {"asked": asked, "tabs": tabs, "tab": tab, "content": content, "actions": _actions(task_file)}
    return render_page(request, "task", task=described, **values)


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


ROUTES = [
    Route("/tasks/{id}", task),
    Route("/tasks/{id}/progress.svg", plot),
    Route("/tasks/{id}/artifacts/{name:path}", artifacts.download),
    Route("/tasks/{id}/{tab}", task),
]
