"""The pages that show one command each: lanes, usage and the report."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.convert import to_dict
from mdfleet.reports import outline
from mdfleet.web import json_api
from mdfleet.web.pages.frame import render_page


def lanes(request: Request) -> Response:
    return render_page(request, "lanes", lane_map=json_api.get_lanes(request))


def usage(request: Request) -> Response:
    return render_page(request, "usage", usage=to_dict(json_api.get_usage(request)))


def report(request: Request) -> Response:
    data = to_dict(json_api.get_report(request))
    sections = outline.sections(data)
    return render_page(
        request, "report", period=outline.title(data), headline=outline.headline(data), sections=sections
    )


ROUTES = [Route("/lanes", lanes), Route("/usage", usage), Route("/report", report)]
