"""The key `every`, in the spellings that users type. Days and times of day become cron lines."""

from __future__ import annotations

import re
import time

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import times
from mdfleet.model.syntax import not_understood
from mdfleet.recurring.schedule import Calendar, Interval, Schedule

EXAMPLES = "Write days and a time like `weekdays 02:00`, an interval like `6h`, or a cron line like `0 2 * * 1-5`."

_SHORTEST = 1
_LONGEST = 3660 * 86400
_WEEK = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
# The last three fields of a cron line: the day of the month, the month and the weekday.
_PERIODS = {
    **dict.fromkeys(["day", "daily", "everyday", "night", "nightly"], "* * *"),
    **dict.fromkeys(["week", "weekly"], "* * 0"),
    **dict.fromkeys(["month", "monthly"], "1 * *"),
    **dict.fromkeys(["year", "yearly", "annually"], "1 1 *"),
}
_WHOLE_LINES = {"hour": "0 * * * *", "hourly": "0 * * * *", "minute": "* * * * *"}
_GROUPS_OF_DAYS = {"weekday": "mon-fri", "workday": "mon-fri", "weeknight": "mon-fri", "weekend": "sat-sun"}
_NAMED_TIMES = {"midnight": "0:00", "noon": "12:00"}
_CLOCK = re.compile(r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::00)?)?(?P<half>am|pm)?")


def parse(text: str) -> Schedule:
    """Raises BadInput with the fix, also for a schedule that has no turn."""
    typed = " ".join(re.sub("[–—]", "-", text.lower()).split())
    typed = typed.removeprefix("@").removeprefix("every ")
    schedule: Schedule
    if re.fullmatch(r"[\d.,]+", typed):
        fix = "Add a unit, like `30m` or `6h`, or write a time of day, like `06:00`."
        raise BadInput(f"“{words.one_line(text, 60)}” has no unit", fix)
    if typed in _WHOLE_LINES:
        schedule = Calendar((_WHOLE_LINES[typed],))
    elif "*" in typed or re.match(r"(?:[\d,/-]+ ){3}", typed):
        schedule = _parse_cron(typed)
    else:
        schedule = _parse_interval(typed) or _parse_days_and_times(typed)
    schedule.after(time.time())
    return schedule


def _parse_cron(typed: str) -> Calendar:
    fields = len(typed.split())
    if fields != 5:
        cause = f"the cron line “{words.one_line(typed, 60)}” has {words.plural(fields, 'field')}"
        raise BadInput(cause, "Give five: the minute, hour, day, month and weekday, like `0 2 * * 1-5`.")
    return Calendar((typed,))


def _parse_interval(typed: str) -> Interval | None:
    whole_days = re.fullmatch(r"(\d{1,9}) ?(?:d|days?|(w|weeks?))", typed)
    if whole_days:
        days = int(whole_days[1])
        if whole_days[2]:
            days *= 7
        interval = Interval(days=days)
    else:
        try:
            interval = Interval(seconds=times.parse_duration(typed))
        except BadInput:
            return None
    if not _SHORTEST <= interval.days * 86400 + interval.seconds <= _LONGEST:
        raise not_understood(typed, "An interval is from one second to ten years, like `30m`, `6h` or `2d`.")
    return interval


def _parse_days_and_times(typed: str) -> Calendar:
    """Without days it is every day, and without a time it is midnight."""
    parts = _split(typed)
    is_time = [part[0].isdigit() for part in parts]
    clocks = [_parse_clock(part) for part in parts if part[0].isdigit()]
    days = [part for part in parts if not part[0].isdigit()]
    if not parts or None in clocks or typed.startswith("-"):
        raise not_understood(typed, EXAMPLES)
    if _WHOLE_LINES.keys() & days:
        raise not_understood(typed, "For certain minutes, hours or days, write a cron line like `15 9-17 * * 1-5`.")
    day_fields = _day_fields(days)
    if is_time not in (sorted(is_time), sorted(is_time, reverse=True)):
        fix = "Name the days and then the times, like `mon,thu 18:30`. Days with other times need a file of their own."
        raise not_understood(typed, fix)
    return Calendar(tuple(f"{clock} {day_fields}" for clock in clocks or ["0 0"]))


def _split(typed: str) -> list[str]:
    """Return one word for each time of day, and for each day or range of days."""
    typed = re.sub(r"(?<=\d) ?([ap])\.?m\b\.?", r"\1m", typed)
    typed = re.sub(r"\bat (\d\d?)(?![\w:.])", r"\1:00", typed)
    typed = re.sub(r" ?- ?| (?:to|through) ", "-", typed)
    parts = re.findall(r"[^ ,;/&+@]+", typed)
    return [_NAMED_TIMES.get(part, part) for part in parts if part not in ("at", "on", "and", "every")]


def _parse_clock(part: str) -> str | None:
    """Return the first two fields of a cron line, or None if the word is no time of day."""
    clock = _CLOCK.fullmatch(part)
    if not clock or not (clock["minute"] or clock["half"]):
        return None
    hour = int(clock["hour"])
    minute = int(clock["minute"] or 0)
    if hour > 23 or minute > 59 or (clock["half"] and not 1 <= hour <= 12):
        raise BadInput(f"there is no time of day {part}", "Use one from 00:00 to 23:59, or one like 9am.")
    if clock["half"]:
        hour %= 12
    if clock["half"] == "pm":
        hour += 12
    return f"{minute} {hour}"


def _day_fields(days: list[str]) -> str:
    if not days:
        return _PERIODS["day"]
    if len(days) == 1 and days[0] in _PERIODS:
        return _PERIODS[days[0]]
    if days[0] in ("week", "weekly"):  # as in `weekly on monday`
        days = days[1:]
    if _PERIODS.keys() & days:  # as in `daily except sunday`
        raise not_understood(" ".join(days), EXAMPLES)
    numbers = set()
    for day in days:
        first, _, last = _GROUPS_OF_DAYS.get(day.removesuffix("s"), day).partition("-")
        start = _weekday(first)
        length = (_weekday(last or first) - start) % 7 + 1
        numbers |= {(start + offset) % 7 for offset in range(length)}
    return "* * " + ",".join(map(str, sorted(numbers)))


def _weekday(word: str) -> int:
    for number, name in enumerate(_WEEK):
        if len(word) >= 3 and name.startswith(word.removesuffix(".").removesuffix("s")):
            return number
    known = [*_WEEK, "weekdays", "weekends", "daily", "hourly", "weekly", "monthly"]
    suggestion = words.suggest(word, known)
    if suggestion.endswith("?") and word not in known:
        raise not_understood(word, f"{suggestion} {EXAMPLES}")
    raise not_understood(word, EXAMPLES)
