"""The usage page: a period's sums, the charts by day, and a table for each grouping."""

from __future__ import annotations

from datetime import date, timedelta

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mdfleet.api.convert import to_dict
from mdfleet.api.usage import UsageReport
from mdfleet.web import charts
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.pages.frame import render_page
from mdfleet.web.params import query_text

_FIRST_ROWS = 20  # of a table, unless all are asked for
_FEWEST_DAYS = 7
_MOST_DAYS = 90


def usage(request: Request) -> Response:
    fleet = Dashboard.of(request).fleet
    report = fleet.usage(query_text(request, "since"))
    daily = fleet.daily(_days_to_chart(report))
    return render_page(
        request,
        "usage",
        usage=to_dict(report),
        choices=[("today", "Today"), (_first_of(7), "7 days"), (_first_of(30), "30 days"), ("", "All time")],
        daily=to_dict(daily),
        charts=charts.of_days(daily.days),
        first_rows=_FIRST_ROWS,
    )


def _first_of(days: int) -> str:
    """A period is made of whole days, so that its sums are those of the charts."""
    return (date.today() - timedelta(days=days - 1)).isoformat()


def _days_to_chart(report: UsageReport) -> int:
    first = date.today()
    if report.since is not None:
        first = date.fromtimestamp(max(report.since, 0))
    elif report.by["day"]:
        first = date.fromisoformat(str(report.by["day"][0].name))
    return min(max((date.today() - first).days + 1, _FEWEST_DAYS), _MOST_DAYS)


ROUTES = [Route("/usage", usage)]
