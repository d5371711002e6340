"""Sums the runs' tokens and cost by task, lane, agent, model, account and day, for `mdfleet usage`."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from mdfleet.budgets.pricing import Pricing
from mdfleet.config.agent_settings import Account
from mdfleet.config.loader import load_config
from mdfleet.errors import BadInput
from mdfleet.model import times
from mdfleet.model.record import Record
from mdfleet.model.usage import RunRecord, totals
from mdfleet.model.verbs import Verb
from mdfleet.reports import landings
from mdfleet.store import spend
from mdfleet.store.audit.reader import AuditEntry, entries_since
from mdfleet.store.board import Board
from mdfleet.store.view import Json

_SECONDS_IN_A_DAY = 86400


@dataclass(frozen=True)
class TaskRun:
    task: str
    run: RunRecord
    ends_first_try: bool  # This is set on one run of a task at most.

    @property
    def time(self) -> float:
        return self.run.ended


@dataclass(frozen=True)
class TaskLanding:
    """A landing, as `landings` defines it. It counts for the agent, model, account and lane of its `run`."""

    task: str
    time: float
    run: RunRecord | None  # its author's last run before it; None for work that no agent touched


def account_name(run: RunRecord) -> str:
    """`agent/account`, or just `agent` for its default account."""
    if run.account in (None, Account.name):
        return run.agent
    return f"{run.agent}/{run.account}"


GROUPINGS: Mapping[str, Callable[[TaskRun | TaskLanding], str | None]] = {
    "task": lambda counted: counted.task,
    "lane": lambda counted: counted.run.lane if counted.run else None,
    "agent": lambda counted: counted.run.agent if counted.run else None,
    "model": lambda counted: counted.run.model if counted.run else None,
    "account": lambda counted: account_name(counted.run) if counted.run else None,
    "day": lambda counted: date.fromtimestamp(counted.time).isoformat(),
}
# These group by who did the work. What a model spent on reviewing other work is no part of what its own tasks cost.
_BY_AUTHOR = ("agent", "model", "account")


def parse_since(text: str, now: float) -> float:
    """The time that a value of `--since` means: a duration ago, a day, or the last time that the clock showed this."""
    midnight, _ = spend.day_bounds(now)
    if text.lower() == "today":
        return midnight
    if text.lower() == "yesterday":
        return spend.day_bounds(midnight - 1)[0]
    if not text.strip().isdigit():  # A bare number is more likely to mean days or a year than seconds.
        with contextlib.suppress(BadInput):
            return max(now - times.parse_duration(text), 0)
    with contextlib.suppress(BadInput):
        return times.parse_timestamp(text, now - _SECONDS_IN_A_DAY)
    raise BadInput(f"“{text}” is not understood", "Use 12h, 7d, today, 23:00 or a date like 2027-01-31.")


def report(
    board: Board, since: float | None = None, by: Iterable[str] = GROUPINGS, trail: Sequence[AuditEntry] | None = None
) -> Json:
    """The keys are those of `mdfleet usage --json`. A caller that has read the period's `trail` passes it."""
    if trail is None:
        trail = entries_since(board, since or 0)
    task_runs = _priced_runs(board, since or 0)
    landed = _landings(board, trail, task_runs)
    needs_prices = set()
    for task_run in task_runs:
        run = task_run.run
        if run.is_unpriced and run.usage.tokens:
            needs_prices.add(run.model or run.agent)
    return {
        "since": since,
        "total": _totals(task_runs, len(landed), charges_reviews=True),
        "by": {grouping: _rows(task_runs, landed, grouping) for grouping in by},
        "needs_prices": sorted(needs_prices),
    }


def _priced_runs(board: Board, since: float) -> list[TaskRun]:
    """Prices that were set after a run are applied to it here. The stored records do not change."""
    try:
        prices = load_config(board.layout).settings.prices
    except BadInput:  # Usage can be reported even while the settings are invalid.
        prices = {}
    pricing = Pricing(board.layout, prices)
    task_runs = []
    for task_id, run in spend.runs_since(board, since):
        ends_first_try = run == _end_of_first_try(board.record(task_id))
        usage = pricing.priced(run.usage, run.model, f"{run.agent}:{run.model or ''}", run.agent)
        task_runs.append(TaskRun(task_id, replace(run, usage=usage), ends_first_try))
    return task_runs


def _landings(board: Board, trail: Sequence[AuditEntry], task_runs: Sequence[TaskRun]) -> list[TaskLanding]:
    found = []
    for entry in landings.in_trail(trail):
        # The audit trail has only whole seconds.
        before = [run for run in board.record(entry.event.task).author_runs if int(run.ended) <= entry.time]
        found.append(TaskLanding(entry.event.task, entry.time, next(reversed(before), None)))

    # A queue may have lost its history. A landing that only the task's record knows counts when its run ended.
    in_trail = {entry.event.task for entry in trail if entry.event.verb == Verb.FINISHED}
    for task_run in task_runs:
        record = board.record(task_run.task)
        is_last = [task_run.run.started] == [run.started for run in record.author_runs[-1:]]
        if record.landing.commit and is_last and task_run.task not in in_trail:
            found.append(TaskLanding(task_run.task, task_run.time, task_run.run))
    return found


def _end_of_first_try(record: Record) -> RunRecord | None:
    """The first run whose work failed or landed. None if there is none yet, or if an earlier outcome is unknown."""
    for run in record.author_runs:
        if run.outcome is None:
            return None
        if run.outcome != "open":
            return run
    return None


def _rows(task_runs: Sequence[TaskRun], landed: Sequence[TaskLanding], grouping: str) -> list[Json]:
    name_of = GROUPINGS[grouping]
    groups = defaultdict(list)
    for task_run in task_runs:
        groups[name_of(task_run)].append(task_run)
    counts = Counter(map(name_of, landed))
    charges_reviews = grouping not in _BY_AUTHOR
    rows = [{"name": name, **_totals(groups[name], counts[name], charges_reviews)} for name in {*groups, *counts}]
    rows.sort(key=lambda row: row["name"] or "")
    if grouping != "day":
        rows.sort(key=_costliest_first)
    return rows


def _costliest_first(row: Json) -> tuple[float, int]:
    """Rows of unknown cost come last. Ties go to the row with more tokens."""
    tokens = row["tokens"] or 0
    if row["cost_usd"] is None:
        return math.inf, -tokens
    return -row["cost_usd"], -tokens


def _totals(task_runs: Sequence[TaskRun], landed: int, charges_reviews: bool) -> Json:
    runs = tuple(task_run.run for task_run in task_runs)
    used = totals(runs)
    reviews = [run for run in runs if run.is_review]
    charged = [run for run in runs if charges_reviews or not run.is_review]
    first_tries = [task_run.run for task_run in task_runs if task_run.ends_first_try]
    landed_first_try = sum(1 for run in first_tries if run.outcome == "landed")
    return {
        "runs": len(runs),
        "tokens": used.tokens,
        "input_tokens": used.input,
        "output_tokens": used.output,
        "cache_read_tokens": used.cache_read,
        "cache_write_tokens": used.cache_write,
        "unmetered_runs": sum(1 for run in runs if run.usage.tokens is None),
        "cost_usd": used.cost_usd,
        "cost_is_estimate": used.estimated,
        "unpriced_runs": sum(1 for run in runs if run.is_unpriced),
        "landed": landed,
        "cost_per_landed_usd": _ratio(totals(charged).cost_usd, landed),
        "first_tries": len(first_tries),
        "landed_first_try": landed_first_try,
        "first_try_share": _ratio(landed_first_try, len(first_tries)),
        "review_runs": len(reviews),
        "review_cost_usd": totals(reviews).cost_usd,
    }


def _ratio(amount: float | None, count: int) -> float | None:
    if amount is None or not count:
        return None
    return round(amount / count, 8)
