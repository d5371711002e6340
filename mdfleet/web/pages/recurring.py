"""The page of recurring tasks."""

from __future__ import annotations

import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page


def recurring(request: Request) -> Response:
    found = Dashboard.of(request).fleet.recurring()
    broken_first = sorted(found, key=lambda task: not task.error)
    return render_page(request, "recurring", recurring=broken_first, now=time.time())


ROUTES = [Route("/recurring", recurring)]
