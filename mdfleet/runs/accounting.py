"""Booking one run's usage against the budgets, and its faults against its account and the breaker."""

from __future__ import annotations

import math
import time
from dataclasses import replace

from mdfleet import words
from mdfleet.agents.protocol import Allowance
from mdfleet.budgets.accounts import FIRST_COOLDOWN
from mdfleet.budgets.admission import Admission
from mdfleet.budgets.assignment import Assignment
from mdfleet.budgets.disk import free_bytes
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.usage import RunRecord, totals
from mdfleet.model.values import Budget
from mdfleet.runs.result import RunResult
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile


class RunAccounting:
    def __init__(self, board: Board, claimed: TaskFile, assignment: Assignment, admission: Admission) -> None:
        self._board = board
        self._task_id = claimed.id
        self._record = claimed.record
        self._account = assignment.key
        self._admission = admission

    def dollar_cap(self, resolved: ResolvedSettings, can_price: bool) -> float | None:
        """A cap to give to the program itself, which may know its cost sooner than it reports it."""
        own = math.inf
        if resolved.budget:
            own = resolved.budget.dollars - (totals(self._record.runs).cost_usd or 0)
        shared = self._admission.shared.dollars_left(self._record, time.time())
        if not can_price:
            # Its cost cannot be followed, so it gets only one slot's share. It is resumed if it needs more.
            shared /= max(resolved.settings.max_concurrent, 1)
        left = min(own, shared)
        if left == math.inf:
            return None
        return max(left, 1e-6)

    def book(self, run: RunRecord, reason_to_rest: str | None, allowance: Allowance | None) -> None:
        """Count the run's figures so far. With a `reason_to_rest`, its account rests until the allowance is renewed."""
        self._admission.shared.book(self._task_id, run)
        if reason_to_rest and allowance:
            accounts = self._admission.accounts
            accounts.cool_down(self._account, reason_to_rest, "", allowance.resets_at, run.started, time.time())

    def is_over_budget(self, run: RunRecord, budget: Budget | None) -> bool:
        if run.usage.tokens is None:  # this run has spent nothing that is known
            return False
        if budget and totals((*self._record.runs, run)).exhausts(budget):
            return True
        shared = self._admission.shared
        return bool(shared.day_is_spent(time.time()) or shared.sponsor_is_spent(self._record))

    def after_agent_exit(self, result: RunResult, run: RunRecord, resolved: ResolvedSettings) -> RunResult:
        """On a limit or login error, cool the account down and charge no attempt."""
        accounts = self._admission.accounts
        budgets = (resolved.budget, resolved.settings.daily_budget)
        has_dollar_budget = any(budget and budget.dollars < math.inf for budget in budgets)
        if has_dollar_budget and run.usage.tokens and run.usage.cost_usd is None:
            self._admission.warn_unpriced(run)

        if result.fault and result.fault in FIRST_COOLDOWN:
            accounts.cool_down(self._account, result.fault, result.output, result.resets_at, run.started, time.time())
            return replace(result, retryable_reason=f"{self._account}: {result.fault}: {words.one_line(result.output)}")
        if result.progressed:
            accounts.note_success(self._account, run.started)
        return result

    def after_any_run(self, result: RunResult, resolved: ResolvedSettings, has_ended: bool) -> RunResult:
        """Charge no attempt if the disk is full, or if every task's runs fail in the same way.

        `has_ended` is whether the agent said `done` or `ask`.
        """
        breaker = self._admission.breaker
        if result.failure and free_bytes(self._board.layout) < resolved.settings.min_free_disk:
            return replace(result, retryable_reason="the disk is full")
        if result.failure and not has_ended and not self._board.record(self._task_id).claim.wanted:
            if breaker.fail(self._task_id, result.failure, result.output, time.time()):
                return replace(result, retryable_reason=f"it failed as all runs do: {result.failure}")
        elif not result.interrupted and not result.retryable_reason:
            breaker.reset()
        return result
