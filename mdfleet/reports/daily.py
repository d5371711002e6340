"""The landings, the cost and the time lost to limits of each day. Its keys are those of `mdfleet daily --json`."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta

from mdfleet.reports import limits, usage
from mdfleet.store import spend
from mdfleet.store.audit.reader import entries_since
from mdfleet.store.view import Json, View


def build(view: View, count: int) -> Json:
    """The last `count` days up to today, in this machine's time zone. Those on which nothing happened are included."""
    today = date.fromtimestamp(view.snapshot.now)
    midnights = [datetime.combine(today - timedelta(days=back), time()) for back in reversed(range(count))]
    since = midnights[0].timestamp()
    trail = entries_since(view.board, since)
    used = {row["name"]: row for row in usage.report(view.board, since, ["day"], trail)["by"]["day"]}
    waits = limits.find_waits(view, trail, since)

    days = []
    for midnight in midnights:
        name = midnight.date().isoformat()
        lost = limits.clock_time(limits.within(waits, *spend.day_bounds(midnight.timestamp())))
        days.append({"date": name, **_figures(used.get(name)), "limit_seconds": round(lost, 1)})
    zones = dict.fromkeys(_zone_name(moment) for moment in (*midnights, datetime.fromtimestamp(view.snapshot.now)))
    return {"time_zone": " and ".join(zones), "days": days}


def _figures(row: Json | None) -> Json:
    figures = {"landed": 0, "runs": 0, "cost_usd": None, "cost_is_estimate": False, "unpriced_runs": 0}
    if row:
        figures = {key: row[key] for key in figures}
    if figures["cost_usd"] is None and not figures["unpriced_runs"]:
        figures["cost_usd"] = 0
    return figures


def _zone_name(moment: datetime) -> str:
    """A name such as "CET (UTC+01:00)". The abbreviation alone can stand for several zones."""
    local = moment.astimezone()
    if local.tzname() == "UTC" and not local.utcoffset():
        return "UTC"
    offset = local.strftime("%z")
    return f"{local.tzname()} (UTC{offset[:3]}:{offset[3:5]})"
