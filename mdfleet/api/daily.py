"""The operation that tells, for each day, what landed, what was spent and how long limits held work up."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.api.convert import to_result
from mdfleet.api.errors import BadUsage
from mdfleet.api.session import Session
from mdfleet.reports import daily

MOST_DAYS = 366


@dataclass(frozen=True)
class Day:
    """`cost_usd` leaves out the `unpriced_runs`, and is None if no run's cost is known.

    `limit_seconds` is the time by the clock in which at least one task waited for an account.
    """

    date: str
    landed: int
    runs: int
    cost_usd: int | float | None
    cost_is_estimate: bool
    unpriced_runs: int
    limit_seconds: int | float


@dataclass(frozen=True)
class DailyFigures:
    """The `days` come oldest first, and run from midnight to midnight in `time_zone`."""

    time_zone: str
    days: list[Day]


def build(session: Session, days: int) -> DailyFigures:
    if isinstance(days, bool) or not isinstance(days, int) or not 1 <= days <= MOST_DAYS:
        raise BadUsage(f"`days` cannot be {days!r}", f"Give a whole number from 1 to {MOST_DAYS}.")
    return to_result(daily.build(session.view(), days), DailyFigures)
