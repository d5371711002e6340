"""Durations, dates and clock times, in the spellings that users type."""

from __future__ import annotations

import contextlib
import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from mdfleet.errors import BadInput
from mdfleet.model.syntax import not_understood

# A timestamp for validating a relative time whose real start is not known yet. It is after 1970 in every zone.
ANY_START = 86400

_SECONDS_PER_UNIT = {
    "ms": 0.001,
    **dict.fromkeys(["", "s", "sec", "second"], 1),
    **dict.fromkeys(["m", "min", "minute"], 60),
    **dict.fromkeys(["h", "hr", "hour"], 3600),
    **dict.fromkeys(["d", "day"], 86400),
}
_DURATION_PART = r"(\d{1,9}(?:\.\d+|,\d\d?)?)(?!\d)\s*([a-z]*)\s*"
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
# These parts of a date carry no information: the weekday, the `st` of `31st` and the dot of `Jan.`.
_DATE_DECORATION = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(?:st|nd|rd|th)\b|(?<=[a-z])\.")
_FILLER = re.compile(r",(?!\d+z?$)|\bat\b|\[\[|\]\]")
_CLOCK = re.compile(
    r"(?:^| |(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<am_pm>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?$"
)


def parse_duration(text: str) -> float:
    """Return the seconds in `90`, `90s`, `1h30m` or `2 hours`."""
    fix = "Use seconds, or a duration like 90s, 15m or 2h."
    typed = text.lower().strip()
    if len(typed) >= 40 or not re.fullmatch(f"(?:{_DURATION_PART})+", typed):
        raise not_understood(text, fix)

    parts = re.findall(_DURATION_PART, typed)
    total = 0.0
    for number, unit in parts:
        seconds = _SECONDS_PER_UNIT.get(unit) or _SECONDS_PER_UNIT.get(unit.removesuffix("s"))
        if seconds is None or (not unit and len(parts) > 1):
            raise not_understood(text, fix)
        total += float(number.replace(",", ".")) * seconds
    return total


def parse_time_limit(text: str) -> float:
    seconds = parse_duration(text)
    if seconds == 0:
        raise not_understood(text, "A time limit must be more than zero, like 15m or 2h.")
    return seconds


def parse_timestamp(text: str, written: float) -> float:
    """Read a point in time, which is local unless it names a zone. A bare clock time is the first after `written`."""
    typed = " ".join(_FILLER.sub(" ", text.lower()).split())
    clock_match = _CLOCK.search(typed)
    date_text = typed[: clock_match.start()] if clock_match else typed
    dates = _possible_dates(date_text)
    if len(dates) > 1:
        raise BadInput(f"“{text}” could be day first or month first", "Write it as year-month-day, like 2027-01-31.")

    with contextlib.suppress(ValueError, OverflowError):
        clock = _parse_clock(clock_match) if clock_match else time()
        if dates:
            return datetime.combine(min(dates), clock).timestamp()
        if clock_match and not date_text:
            return _next_occurrence(clock, written)
    raise not_understood(text, "Use a date like 2027-01-31, with a time like 2027-01-31 22:00, or a time alone.")


def parse_deadline(text: str, start: float) -> float:
    """Read a point in time, or a duration that is counted from `start`."""
    typed = text.lower()
    if re.fullmatch(r"(?:[\d.]+\s*[a-z]+\s*)+", typed) and not re.search(r"[ap]\.?m", typed):
        with contextlib.suppress(BadInput):
            return start + parse_duration(text)
    return parse_timestamp(text, start)


def _next_occurrence(clock: time, after: float) -> float:
    same_day = datetime.combine(datetime.fromtimestamp(after, clock.tzinfo).date(), clock)
    if same_day.timestamp() > after:
        return same_day.timestamp()
    return (same_day + timedelta(days=1)).timestamp()


def _parse_clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["am_pm"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour %= 12
        if match["am_pm"] == "p":
            hour += 12
    zone = match["offset"] or ""
    if match["utc"] and not zone:
        zone = "Z"
    return time.fromisoformat(f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{zone}")


@lru_cache(maxsize=1024)  # The scheduler reads the same dates on every pass.
def _possible_dates(text: str) -> frozenset[date]:
    text = re.sub(r"\bsept\b", "sep", _DATE_DECORATION.sub("", text))
    if not 8 <= len(text) < 40:
        return frozenset()
    dates = set()
    for date_format in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            dates.add(datetime.strptime(text, date_format).date())
    return frozenset(day for day in dates if 1900 <= day.year < 9999)
