"""What the runs have used, summed by task, lane, agent, model, account and day."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from mdfleet.budgets.pricing import Pricing
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Account
from mdfleet.errors import BadInput
from mdfleet.model import values
from mdfleet.model.usage import RunRecord, totals
from mdfleet.store import spend
from mdfleet.store.board import Board

_DAY = 86400


@dataclass(frozen=True)
class UsageRow:
    """One run. A landed task is credited to its last run alone, so that the rows of a grouping add up to the total."""

    task: str
    run: RunRecord
    landed: bool

    @property
    def unpriced(self) -> bool:
        return self.run.usage.cost_usd is None and self.run.usage.tokens != 0


def _account(run: RunRecord) -> str:
    return run.agent if run.account in (None, Account.name) else f"{run.agent}/{run.account}"


GROUPINGS: Mapping[str, Callable[[UsageRow], str | None]] = {
    "task": lambda item: item.task,
    "lane": lambda item: item.run.lane,
    "agent": lambda item: item.run.agent,
    "model": lambda item: item.run.model,
    "account": lambda item: _account(item.run),
    "day": lambda item: date.fromtimestamp(item.run.ended).isoformat(),
}


def start_of(text: str, now: float) -> float:
    """The moment that `--since` means: so long ago, a date, or the last time that the clock showed this."""
    midnight = spend.day_of(now)[0]
    if named := {"today": midnight, "yesterday": spend.day_of(midnight - 1)[0]}.get(text.lower()):
        return named
    with contextlib.suppress(BadInput):
        if not text.strip().isdigit():  # more likely days or a year than seconds
            return max(now - values.duration(text), 0)
    with contextlib.suppress(BadInput):
        return values.moment(text, now - _DAY)
    raise BadInput(f"“{text}” is not understood", "Use 12h, 7d, today, 23:00 or a date like 2027-01-31.")


def report(board: Board, since: float | None = None, by: Iterable[str] = GROUPINGS) -> dict[str, Any]:
    items = _items(board, since or 0)
    priceable = (item.run for item in items if item.unpriced and item.run.usage.tokens)
    return {
        "since": since,
        "total": _sum(items),
        "by": {grouping: _rows(items, grouping) for grouping in by},
        "needs_prices": sorted({run.model or run.agent for run in priceable}),
    }


def _items(board: Board, since: float) -> list[UsageRow]:
    """Prices that were set after a run are applied to it here, and the books stay as they were."""
    try:
        prices = load_config(board.layout).settings.prices
    except BadInput:  # the books can be read without the settings
        prices = {}
    pricing = Pricing(board.layout, prices)
    items = []
    for task, run in spend.runs_since(board, since):
        record = board.record(task)
        landed = record.landing.commit is not None and record.runs[-1:] == (run,)
        usage = pricing.priced(run.usage, run.model, f"{run.agent}:{run.model or ''}", run.agent)
        items.append(UsageRow(task, replace(run, usage=usage), landed))
    return items


def _rows(items: Sequence[UsageRow], grouping: str) -> list[dict[str, Any]]:
    """Days in their order; all else with the costliest first, and those of unknown cost last, by their tokens."""
    groups: dict[str | None, list[UsageRow]] = {}
    for item in items:
        groups.setdefault(GROUPINGS[grouping](item), []).append(item)
    rows = [{"name": name, **_sum(groups[name])} for name in sorted(groups, key=lambda name: name or "")]
    if grouping != "day":
        rows.sort(key=lambda row: (math.inf if row["cost_usd"] is None else -row["cost_usd"], -(row["tokens"] or 0)))
    return rows


def _sum(items: Sequence[UsageRow]) -> dict[str, Any]:
    used = totals(tuple(item.run for item in items))
    landed = sum(item.landed for item in items)
    return {
        "runs": len(items),
        "tokens": used.tokens,
        "input_tokens": used.input,
        "output_tokens": used.output,
        "cache_read_tokens": used.cache_read,
        "cache_write_tokens": used.cache_write,
        "unmetered_runs": sum(item.run.usage.tokens is None for item in items),
        "cost_usd": used.cost_usd,
        "cost_is_estimate": used.estimated,
        "unpriced_runs": sum(item.unpriced for item in items),
        "landed": landed,
        "cost_per_landed_usd": round(used.cost_usd / landed, 8) if landed and used.cost_usd is not None else None,
    }
