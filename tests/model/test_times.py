"""Dates and clock times, in the spellings that users type."""

from datetime import UTC, datetime

import pytest

from mdfleet.model import times


@pytest.mark.parametrize(
    "typed",
    [
        "2027-01-31T21:00",
        "2027-01-31 21:00:00.000",
        "2027/1/31 9pm",
        "31.01.2027 21:00",
        "1/31/2027 9:00 PM",
        "31/01/2027, 21:00",
        "Sunday, January 31st, 2027 at 9 p.m.",
        "31 Jan. 2027 21:00",
        "[[2027-01-31]] 21:00",
        "21:00",
    ],
)
def test_a_local_time_is_read_in_any_spelling(typed):
    assert times.parse_timestamp(typed, datetime(2027, 1, 30, 22).timestamp()) == datetime(2027, 1, 31, 21).timestamp()


@pytest.mark.parametrize(
    "typed", ["2027-01-31T21:00Z", "2027-01-31 23:00 +02:00", "Sun, 31 Jan 2027 16:00:00 -0500", "9pm UTC"]
)
def test_a_zone_is_honoured(typed):
    when = datetime(2027, 1, 31, 21, tzinfo=UTC).timestamp()
    assert times.parse_timestamp(typed, written=when - 60) == when
