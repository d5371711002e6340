"""What every page has around it: the header and the navigation."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mdfleet.web import render
from mdfleet.web.dashboard import Dashboard


def render_page(request: Request, template: str, **values: Any) -> Response:
    """Render a page, with the values that base.html needs."""
    dashboard = Dashboard.of(request)
    project = dashboard.view().snapshot.config.project
    name = Path(project).name if project else "central queue"
    return render.page(template, fleet=dashboard.status(), project=name, query=request.query_params, **values)
