"""When a recurring task's turns come: at an interval, or at the local times of a calendar."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from mdfleet.errors import BadInput


@dataclass(frozen=True)
class Interval:
    """Seconds pass as on a stopwatch. Whole days keep their time of day when the clocks change."""

    days: int = 0
    seconds: float = 0

    longest_setback = 0.0  # See `Calendar`.

    def __str__(self) -> str:
        return f"{self.days}d {self.seconds}s"

    def after(self, moment: float) -> float:
        if self.days:
            return (datetime.fromtimestamp(moment) + timedelta(days=self.days)).timestamp()
        return moment + self.seconds

    def next_turn(self, last_turn: float | None, since: float) -> float:
        """The first turn comes at once. `since` is when the schedule was written."""
        if last_turn is None:
            return since
        return self.after(last_turn)

    def count_as(self, due: float, now: float) -> float:
        """A turn that is a little late keeps the rhythm. After a longer delay, the interval counts from now."""
        if now - due < (self.after(due) - due) / 2:
            return due
        return now


@dataclass(frozen=True)
class Calendar:
    """The local times that match any of some cron lines."""

    lines: tuple[str, ...]

    # A clock that is set back by up to this many seconds repeats no turn. As in cron, more counts as a correction.
    longest_setback = 3 * 3600.0

    def __str__(self) -> str:
        return "; ".join(self.lines)

    def after(self, moment: float) -> float:
        """Raises BadInput if a line is invalid, or never matches."""
        return min(_next_match(line, moment) for line in self.lines)

    def next_turn(self, last_turn: float | None, since: float) -> float:
        return self.after(max(last_turn or 0, since))

    def count_as(self, due: float, now: float) -> float:
        """One turn stands for all that were missed."""
        return now


Schedule = Interval | Calendar


def _next_match(line: str, moment: float) -> float:
    from cronsim import CronSim, CronSimError

    try:
        for match in CronSim(line, datetime.fromtimestamp(moment, _LocalTime())):
            # During the second pass of a repeated hour, the library offers times of the first pass.
            if match.timestamp() > moment:
                return match.timestamp()
    except CronSimError as error:
        fix = "Its five fields are the minute (0-59), hour (0-23), day (one that the month has), month and weekday."
        raise BadInput(f"the cron line “{line}” has a {str(error).lower()}", fix) from None
    raise BadInput(f"the cron line “{line}” never matches", "Correct its day, month or weekday.")


class _LocalTime(tzinfo):
    """The C library's local time, as a zone. Unlike `zoneinfo`, it needs no name, and follows any form of `TZ`."""

    def utcoffset(self, moment: datetime | None) -> timedelta:
        assert moment
        wall = moment.replace(tzinfo=None, microsecond=0)
        return timedelta(seconds=wall.replace(tzinfo=UTC).timestamp() - wall.timestamp())

    def fromutc(self, moment: datetime) -> datetime:
        return datetime.fromtimestamp(moment.replace(tzinfo=UTC).timestamp()).replace(tzinfo=self)

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> None:
        return None
