"""Schedules as users type them, and their turns when the clocks change."""

from datetime import datetime

import pytest

from mdfleet.errors import BadInput
from mdfleet.recurring import every


def turns(typed, start, count, form="%a %H:%M"):
    schedule = every.parse(typed)
    moment = datetime.fromisoformat(start).timestamp()
    found = []
    for _ in range(count):
        moment = schedule.after(moment)
        found.append(datetime.fromtimestamp(moment).astimezone().strftime(form))
    return ", ".join(found)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["weekdays 02:00", "Weekday at 2am", "Mon–Fri 2:00", "2:00 on monday to friday"], "Fri 02:00, Mon 02:00"),
        (["0 2 * * 1-5", "0  2 * * MON-FRI", "0 2 1-31/31 1-12 1-5"], "Fri 02:00, Mon 02:00"),
        (["daily 9:00", "day at 9am", "every day at 9", "09:00", "9 a.m.", "9.00am"], "Fri 09:00, Sat 09:00"),
        (["12:30", "12:30 PM", "12:30:00"], "Thu 12:30, Fri 12:30"),
        (["monday 09:00", "Mondays at 9am", "weekly on mon. 9:00"], "Mon 09:00, Mon 09:00"),
        (["mon,thu 18:30", "Mon & Thurs at 6:30pm", "monday and thursday, 18:30"], "Thu 18:30, Mon 18:30"),
        (["weekends", "sat-sun midnight", "weekend 12am"], "Sat 00:00, Sun 00:00"),
        (["daily", "@daily", "@midnight", "day", "nightly"], "Fri 00:00, Sat 00:00"),
        (["hourly", "@hourly", "hour"], "Thu 11:00, Thu 12:00"),
        (["9:00, 17:30", "daily at 9am and 5:30pm"], "Thu 17:30, Fri 09:00"),
        (["6h", "6 hours", "every 360m"], "Thu 16:10, Thu 22:10"),
        (["1d", "1 day", "24h"], "Fri 10:10, Sat 10:10"),
        (["*/30 * * * *"], "Thu 10:30, Thu 11:00"),
    ],
)
def test_spellings(zone, spellings, expected):
    for typed in spellings:
        assert turns(typed, "2027-01-07 10:10", 2) == expected, typed


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("wekdays 02:00", "Did you mean weekdays?"),
        ("6", "has no unit"),
        ("0m", "from one second"),
        ("999999999d", "to ten years"),
        ("monday 25:00", "no time of day 25:00"),
        ("13pm", "no time of day 13pm"),
        ("0 2 * *", "has 4 fields"),
        ("0 2 * * * make", "has 6 fields"),
        ("61 * * * *", "bad minute"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 */20 * 1L", "never matches"),
        ("mon 9:00, thu 10:00", "a file of their own"),
        ("weekdays 02:00 UTC", "“utc” is not understood"),
        ("2 days at 02:00", "weekdays 02:00"),
        ("hourly at 15", "write a cron line like `15 9-17"),
        ("daily except sunday", "“daily except sunday” is not understood"),
        ("-1h", "“-1h” is not understood"),
        ("@reboot", "weekdays 02:00"),
        ("week week", "weekdays 02:00"),
        ("at", "weekdays 02:00"),
    ],
)
def test_a_bad_schedule_is_named_with_its_fix(typed, message):
    with pytest.raises(BadInput) as raised:
        every.parse(typed)
    assert message in str(raised.value) and raised.value.fix


@pytest.mark.parametrize("name", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"])
@pytest.mark.parametrize(
    ("typed", "start", "expected"),
    [
        ("02:30", "2027-03-27 12:00", "28 03:00+0200, 29 02:30+0200, 30 02:30+0200"),
        ("02:30", "2027-10-30 12:00", "31 02:30+0200, 01 02:30+0100, 02 02:30+0100"),
        ("02:30", "2027-10-31 02:10+01:00", "01 02:30+0100, 02 02:30+0100, 03 02:30+0100"),
        ("hourly", "2027-03-28 00:30", "28 01:00+0100, 28 03:00+0200, 28 04:00+0200"),
        ("hourly", "2027-10-31 01:30", "31 02:00+0200, 31 02:00+0100, 31 03:00+0100"),
        ("6h", "2027-03-27 23:00", "28 06:00+0200, 28 12:00+0200, 28 18:00+0200"),
        ("1d", "2027-03-27 09:00", "28 09:00+0200, 29 09:00+0200, 30 09:00+0200"),
    ],
)
def test_clock_changes(zone, name, typed, start, expected):
    zone(name)
    assert turns(typed, start, 3, "%d %H:%M%z") == expected
