"""Whether a task may have a run now, and on which agent and account. This is where money is guarded."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.budgets.accounts import Accounts
from mdfleet.budgets.breaker import Breaker
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import Account, AgentSettings, Settings
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Record
from mdfleet.model.schedule import Wait
from mdfleet.model.usage import RunRecord, Usage, totals
from mdfleet.model.values import Budget
from mdfleet.model.verbs import Verb
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.reader import TaskFile


@dataclass(frozen=True)
class Assignment:
    agent: AgentSettings
    account: Account
    model: str | None

    @property
    def key(self) -> str:
        return self.agent.name if self.account.name == Account.name else f"{self.agent.name}/{self.account.name}"

    @property
    def env(self) -> dict[str, str]:
        return {**self.agent.env, **self.account.env}

    def __str__(self) -> str:
        return self.key + (f" ({self.model})" if self.model else "")


def choices(resolved: ResolvedSettings) -> Iterator[Assignment]:
    """The task's agent on each of its accounts, then its fallbacks on theirs, and so on."""
    line, seen = [(resolved.agent, resolved.model)], {resolved.agent.name}
    for agent, model in line:
        yield from (Assignment(agent, account, model) for account in agent.accounts)
        for name, _, its_model in (task_file.partition(":") for task_file in agent.fallback):
            if name not in seen and (fallback := resolved.settings.find_agent(name)):
                seen.add(name)
                line.append((fallback, its_model or fallback.model))


class Admission:
    def __init__(self, board: Board, notices: Notices) -> None:
        self._board, self._notices = board, notices
        self._lock = threading.Lock()
        self._today: dict[tuple[str, float], RunRecord] = {}
        self._sum: tuple[float, Usage] | None = None
        self._midnight = 0.0
        self._unfit: dict[str, str | None] = {}
        self._settings = load_config(board.layout).settings
        self.accounts = Accounts(board.layout)
        self.breaker = Breaker()

    def open_books(self, now: float) -> None:
        """Called once, when the runs of a dead supervisor have been booked."""
        for task_id, run in spend.runs_since(self._board, spend.day_of(now)[0]):
            self.book(task_id, run)
        self.forgive(everything=False)

    def review(self, settings: Settings) -> None:
        """Called before each round of dispatch."""
        if settings != self._settings:  # whatever was wrong may have been mended
            self._settings = settings
            self.forgive(everything=False)
        self._unfit = {}

    def announce(self, now: float) -> None:
        """Called after it."""
        self._notices.replace("agent", {key: why for key, why in self._unfit.items() if why})
        rests = {key: rest for key, rest in self.accounts.rests.items() if rest.until > now or rest.needs_a_person}
        self._notices.replace("rest", {key: f"{rest.describe(key)}." for key, rest in rests.items()})
        pauses = {"alike": self.breaker.why if self.breaker.tripped else None, "day": self.day_is_spent(now)}
        for name, why in pauses.items():
            if not why:
                self._notices.clear(name)
            elif self._notices.set(name, f"Paused: {why}."):
                self._board.note("", Verb.PAUSED, SUPERVISOR, why)

    def forgive(self, everything: bool) -> None:
        self.accounts.forgive(everything)
        self.breaker.reset()

    def assign(
        self, task_file: TaskFile, resolved: ResolvedSettings, running: Counter[str], now: float
    ) -> Assignment | Wait:
        """A wait has `until` only if it will end by itself."""
        if why := self.day_is_spent(now):
            return Wait(why, until=spend.day_of(now)[1])
        if why := self.sponsor_is_spent(task_file.record):
            return Wait(why)
        if task_file.record.step and task_file.record.step.pinned:
            resolved = replace(resolved, agent=replace(resolved.agent, fallback=()))
        if not self.breaker.allows(task_file.id, now):
            return Wait(self.breaker.why)
        self.accounts.follow_clock(now)
        waits = []
        for choice in choices(resolved):
            rest, limit = self.accounts.rests.get(choice.key), choice.agent.max_concurrent
            if why := self._why_unfit(choice):
                waits.append(Wait(why))
            elif rest and rest.until > now:
                waits.append(Wait(rest.describe(choice.key), until=None if rest.needs_a_person else rest.until))
                if rest.brief:
                    return waits[-1]
            elif limit is not None and running[choice.agent.name] >= limit:
                return Wait(f"{choice.agent.name} is at its limit of {words.plural(limit, 'run')}")
            elif rest and rest.next_start > now:
                return Wait(f"{choice.key} is back, and its runs start one by one", until=rest.next_start)
            else:
                self.accounts.starting(choice.key, now)
                self.breaker.starting(now)
                return choice
        return min(waits, key=lambda wait: wait.until or math.inf)

    def book(self, task_id: str, run: RunRecord) -> None:
        """Count a run, or its newer figures, towards today."""
        with self._lock:
            known = self._today.get((task_id, run.started))
            self._today[task_id, run.started] = run
            if known is None or known.usage != run.usage:
                self._sum = None

    def today(self, now: float) -> Usage:
        midnight = spend.day_of(now)[0]
        set_back, self._midnight = midnight < self._midnight, midnight
        for task_id, run in spend.runs_since(self._board, midnight) if set_back else ():
            self.book(task_id, run)
        with self._lock:
            if self._sum is None or self._sum[0] != midnight:
                self._today = {key: run for key, run in self._today.items() if run.ended >= midnight}
                self._sum = midnight, totals(tuple(self._today.values()))
            return self._sum[1]

    def day_is_spent(self, now: float) -> str | None:
        budget = self._settings.daily_budget
        if budget and self.today(now).exhausts(budget):
            return f"today's budget of {budget} is spent; it goes on at midnight, or when `daily_budget` is raised"
        return None

    def sponsor_is_spent(self, record: Record) -> str | None:
        for budget, used in self._sponsorship(record):
            if used.exhausts(budget):
                return f"the budget of {record.relations.sponsor}, {budget}, is spent; raise it to go on"
        return None

    def shared_dollars_left(self, record: Record, now: float) -> float:
        """Of the day's budget and the sponsor's."""
        daily = [(self._settings.daily_budget, self.today(now))] if self._settings.daily_budget else []
        left = (budget.dollars - (used.cost_usd or 0) for budget, used in [*daily, *self._sponsorship(record)])
        return min(left, default=math.inf)

    def _sponsorship(self, record: Record) -> list[tuple[Budget, Usage]]:
        sponsor = self._board.get(record.relations.sponsor) if record.relations.sponsor else None
        budget = sponsor and (sponsor.task.budget or self._settings.for_repo(sponsor.record.claim.repo).budget)
        return [(budget, spend.sponsored(self._board, sponsor.id))] if sponsor and budget else []

    def unpriced(self, run: RunRecord) -> None:
        name = run.model or run.agent
        fix = f'Set its prices under [prices."{name}"], or give the budget in tokens.'
        self._notices.set(
            ("unpriced", name), f"Warning: {name} reports no cost, so a dollar budget cannot stop it. {fix}"
        )

    def _why_unfit(self, choice: Assignment) -> str | None:
        if choice.key not in self._unfit:
            try:
                program = registry.missing_program(choice.agent, environment.expand(choice.env).get("PATH"))
                fix = "Install it, or choose another: mdfleet config set agent=NAME"
                self._unfit[choice.key] = program and f"{choice.key} cannot run: {program} is not installed. {fix}"
            except MdfleetError as error:
                self._unfit[choice.key] = f"{choice.key} cannot run: {error}"
        return self._unfit[choice.key]
