"""The budgets that many tasks share: the day's, and that of a workflow which sponsors its steps and tasks."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator

from mdfleet.config.settings import Settings
from mdfleet.model.record import Record
from mdfleet.model.usage import RunRecord, Usage, totals
from mdfleet.model.values import Budget
from mdfleet.store import spend
from mdfleet.store.board import Board


class SharedBudgets:
    """Adds up what has been spent. The scheduler and every run's thread share one instance."""

    def __init__(self, board: Board, settings: Settings) -> None:
        self.settings = settings
        self._board = board
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, float], RunRecord] = {}  # today's, by task and start time
        self._midnight = 0.0  # the start of today
        self._total: Usage | None = None  # of `_runs`, or None if it must be summed again

    def load_today(self, now: float) -> None:
        """Book the runs that the tasks' records have for today."""
        midnight, _ = spend.day_bounds(now)
        for task_id, run in spend.runs_since(self._board, midnight):
            self.book(task_id, run)

    def book(self, task_id: str, run: RunRecord) -> None:
        """Count a run, or its newer figures, towards today."""
        with self._lock:
            known = self._runs.get((task_id, run.started))
            self._runs[task_id, run.started] = run
            if known is None or known.usage != run.usage:
                self._total = None

    def day_is_spent(self, now: float) -> str | None:
        """Return the reason why runs must wait, if today's budget is spent."""
        budget = self.settings.daily_budget
        if budget and self._used_today(now).exhausts(budget):
            return f"today's budget of {budget} is spent; it goes on at midnight, or when `daily_budget` is raised"
        return None

    def sponsor_is_spent(self, record: Record) -> str | None:
        """Return the reason why the task must wait, if its sponsor's budget is spent."""
        for sponsor, budget in self._sponsors(record):
            if spend.workflow_usage(self._board, sponsor).exhausts(budget):
                return f"the budget of {sponsor}, {budget}, is spent; raise it to go on"
        return None

    def dollars_left(self, record: Record, now: float) -> float:
        """Return what is left of the day's budget or of the sponsor's, whichever is less."""
        left = math.inf
        if self.settings.daily_budget:
            left = self.settings.daily_budget.dollars - (self._used_today(now).cost_usd or 0)
        for sponsor, budget in self._sponsors(record):
            left = min(left, budget.dollars - (spend.workflow_usage(self._board, sponsor).cost_usd or 0))
        return left

    def _used_today(self, now: float) -> Usage:
        midnight, _ = spend.day_bounds(now)
        if midnight < self._midnight:  # the clock was set back, to a day whose runs have been dropped
            self.load_today(now)
        with self._lock:
            if self._total is None or midnight != self._midnight:
                self._midnight = midnight
                self._runs = {key: run for key, run in self._runs.items() if run.ended >= midnight}
                self._total = totals(list(self._runs.values()))
            return self._total

    def _sponsors(self, record: Record) -> Iterator[tuple[str, Budget]]:
        """The budgets that cover a task besides its own. A review is also covered by the sponsor of its task."""
        task_ids = [record.relations.sponsor]
        if record.step and record.step.is_review:
            task_ids.append(self._board.record(record.step.parent).relations.sponsor)
        for task_id in filter(None, task_ids):
            sponsor = self._board.get(task_id)
            if sponsor is None:
                continue
            budget = sponsor.task.budget or self.settings.for_repo(sponsor.record.claim.repo).budget
            if budget:
                yield task_id, budget
