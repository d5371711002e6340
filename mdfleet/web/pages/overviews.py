"""The pages that show one command each: lanes and the report."""

from __future__ import annotations

from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.convert import to_dict
from mdfleet.reports import outline
from mdfleet.web import json_api, wording
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_text

_MOST_ITEMS = 200  # of a section, unless all are asked for


def lanes(request: Request) -> Response:
    return render_page(request, "lanes", lane_map=json_api.get_lanes(request))


def report(request: Request) -> Response:
    data = to_dict(json_api.get_report(request))
    most = None if query_text(request, "all") else _MOST_ITEMS
    # A landing in full fills a phone's screen, so failures come before those too.
    sections = sorted(outline.sections(data).items(), key=lambda section: section[0] not in ("Needs you", "Failed"))
    values = {"headline": outline.headline(data), "sections": dict(sections), "most": most}
    return render_page(request, "report", report=data, line_of=_line, **values)


def _line(item: outline.ReportItem, text: str) -> Markup:
    """Render one of an item's lines, in which the item's time is the viewer's."""
    html = wording.code_spans(text)
    if item.time is None:
        return html
    return html.replace(escape(f"at {outline.minute(item.time)}"), "at " + wording.moment(item.time))


ROUTES = [Route("/lanes", lanes), Route("/report", report)]
