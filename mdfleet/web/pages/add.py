"""The form that files a task."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page


def add(request: Request) -> Response:
    dashboard = Dashboard.of(request)
    lane_names = list(dashboard.view().snapshot.config.lanes)
    return render_page(request, "add", lanes=lane_names, central=dashboard.layout.central)


ROUTES = [Route("/add", add)]
