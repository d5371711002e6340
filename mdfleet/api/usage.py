"""The operation that sums the tokens and money that runs have used."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from mdfleet import words
from mdfleet.api.arguments import one_or_many, require_text
from mdfleet.api.convert import to_result
from mdfleet.api.errors import BadInput, BadUsage
from mdfleet.api.session import Session
from mdfleet.reports import usage

# The start of a period: text such as "12h" or "today", a date or datetime, a time ago, or a Unix time.
Since = str | date | timedelta | float

GROUPINGS = tuple(usage.GROUPINGS)


@dataclass(frozen=True)
class UsageTotal:
    """The sums over some runs. They leave out the tokens of `unmetered_runs` and the cost of `unpriced_runs`.

    `first_try_share` is `landed_first_try` out of `first_tries`, from 0 to 1. `runs` and `cost_usd` include reviews.
    """

    runs: int
    tokens: int | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    unmetered_runs: int
    cost_usd: int | float | None
    cost_is_estimate: bool
    unpriced_runs: int
    landed: int
    cost_per_landed_usd: float | None
    first_tries: int
    landed_first_try: int
    first_try_share: float | None
    review_runs: int
    review_cost_usd: int | float | None


@dataclass(frozen=True)
class UsageGroup(UsageTotal):
    """The sums for one task, lane, agent, model, account or day."""

    name: str | None


@dataclass(frozen=True)
class UsageReport:
    """`needs_prices` names the models whose cost is unknown until the settings give their prices."""

    since: int | float | None
    total: UsageTotal
    by: dict[str, list[UsageGroup]]
    needs_prices: list[str]


def build(session: Session, since: Since | None, by: str | Iterable[str]) -> UsageReport:
    groupings = [require_text("by", grouping) for grouping in one_or_many(by)]
    for grouping in groupings:
        if grouping not in GROUPINGS:
            raise BadInput(f"usage cannot be grouped by {grouping}", words.suggest(grouping, GROUPINGS))
    start = None if since is None else start_time(since)
    session.require_queue()
    return to_result(usage.report(session.board, start, groupings or GROUPINGS), UsageReport)


def start_time(since: Since) -> float:
    if isinstance(since, int | float) and not isinstance(since, bool) and math.isfinite(since):
        return since
    if isinstance(since, timedelta):
        return time.time() - since.total_seconds()
    try:
        return usage.parse_since(str(since), time.time())
    except BadInput as error:
        raise BadUsage(error.cause, error.fix) from None
