"""What every page has around it: the header and the navigation."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mdfleet.api.status import Status
from mdfleet.reports.need import Kind
from mdfleet.web import render
from mdfleet.web.dashboard import Dashboard


def render_page(request: Request, template: str, **values: Any) -> Response:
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
