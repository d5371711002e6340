"""The form that files a task."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.store.attachments import lookup
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page

_MOST_TO_DEPEND_ON = 200


def add(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    view = dashboard.view()
    config = view.snapshot.config
    unfinished = [task_file for task_file in view.unfinished() if not task_file.record.step]
    unfinished.sort(key=lambda task_file: task_file.filed, reverse=True)
    return render_page(
        request,
        "add",
        lanes=list(config.lanes),
        agents=list(config.settings.agents),
        central=dashboard.layout.central,
        unfinished=unfinished[:_MOST_TO_DEPEND_ON],
        has_more=len(unfinished) > _MOST_TO_DEPEND_ON,
        file_limit=lookup.MAX_BYTES,
        total_limit=lookup.MAX_TOTAL_BYTES,
    )


ROUTES = [Route("/add", add)]
