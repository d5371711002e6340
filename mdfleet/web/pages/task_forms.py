"""The pages on which a task is edited, retried, cancelled or undone. Each says beforehand what will happen."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api import undo_preview
from mdfleet.api.errors import NoSuchTask
from mdfleet.api.keys import EXPERIMENT_LIMITS
from mdfleet.model import frontmatter, graph
from mdfleet.model.task import SCHEMA
from mdfleet.store import follow_ups
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages import gone
from mdfleet.web.pages.frame import render_page

_MOST_DEPENDENTS = 50


def _edit(dashboard: Dashboard, task_file: TaskFile) -> Json:
    return {"text": task_file.text()}


def _retry(dashboard: Dashboard, task_file: TaskFile) -> Json:
    return {
        "agents": list(dashboard.view().snapshot.config.settings.agents),
        "keys": _typed_keys(task_file),
        "limits": EXPERIMENT_LIMITS,
        "standing": [landed for landed in task_file.record.landings if not landed.undone_by],
        "typed_follow_up": follow_ups.typed_request(dashboard.board, task_file),
    }


def _typed_keys(task_file: TaskFile) -> dict[str, str]:
    """The first line of each key's value, as it stands in the file."""
    if task_file.error:
        return {}
    entries, _ = frontmatter.split_entries(task_file.text(), SCHEMA)
    return {SCHEMA.name(entry.key) or entry.key: entry.value.first.strip("\"'") for entry in entries}


def _cancel(dashboard: Dashboard, task_file: TaskFile) -> Json:
    unfinished = dashboard.view().snapshot.scan.task_files
    needs = {task_id: other.needs for task_id, other in unfinished.items()}
    dependents = [unfinished[task_id] for task_id in graph.dependents(needs, task_file.id)]
    return {"record": task_file.record, **_dependents(dashboard, dependents)}


def _undo(dashboard: Dashboard, task_file: TaskFile) -> Json:
    preview = undo_preview.preview(dashboard, task_file)
    return vars(preview) | _dependents(dashboard, preview.dependents)


def _dependents(dashboard: Dashboard, dependents: Sequence[TaskFile]) -> Json:
    rows = [dashboard.describe(dependent) for dependent in dependents[:_MOST_DEPENDENTS]]
    return {"dependents": rows, "dependent_count": len(dependents)}


def _route(name: str, values_for: Callable[[Dashboard, TaskFile], Json]) -> Route:
    def endpoint(request: Request) -> Response:
        dashboard = Dashboard.of(request)
        try:
            task_file = dashboard.find(request.path_params["id"])
        except NoSuchTask as error:
            return gone.page(request, error)
        values = values_for(dashboard, task_file)
        return render_page(request, f"task/{name}", task=dashboard.describe(task_file), **values)

    return Route(f"/tasks/{{id}}/{name}", endpoint)


ROUTES = [_route("edit", _edit), _route("retry", _retry), _route("cancel", _cancel), _route("undo", _undo)]
