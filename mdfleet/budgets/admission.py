"""Whether a task may have a run now, and on which agent and account. This is where money is guarded."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.budgets.account_check import check_account
from mdfleet.budgets.accounts import FIRST_COOLDOWN, Accounts
from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.budgets.breaker import Breaker
from mdfleet.budgets.shared import SharedBudgets
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.schedule import Wait
from mdfleet.model.usage import RunRecord
from mdfleet.model.verbs import Verb
from mdfleet.sandbox import support
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.limit_log import LimitLog, LimitWait
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile

_SET_UP = "agent set-up"  # the group of the notices that warn of how an account is set up
_SANDBOX = ("the sandbox", None)  # this stands in for an account and a repository, since it is the same for all


class Admission:
    def __init__(self, board: Board, notices: Notices) -> None:
        self._board = board
        self._notices = notices
        self._cannot_run: dict[tuple[str, str | None], str | None] = {}  # for this round, by account and repository
        self.shared = SharedBudgets(board, load_config(board.layout).settings)
        self.accounts = Accounts(board.layout)
        self.breaker = Breaker()
        self._limit_log = LimitLog(board.layout)
        self._waiting: dict[str, list[TaskFile]] = {}  # for this round, the tasks that may not run, by the reason

    def start(self, now: float) -> None:
        """Called once, after the runs of a dead supervisor have been booked."""
        self.shared.load_today(now)
        self.reset(everything=False)

    def begin_round(self, settings: Settings) -> None:
        if settings != self.shared.settings:  # the edit may have fixed a bad login or a broken `setup`
            self.shared.settings = settings
            self.reset(everything=False)
        self._cannot_run = {}
        self._waiting = {}

    def end_round(self, now: float) -> None:
        """Tell the user what keeps runs from starting."""
        self._notices.replace("agent", {key: why for (key, _), why in self._cannot_run.items() if why})
        cooling = {
            key: f"{cooldown.describe(key)}."
            for key, cooldown in self.accounts.cooldowns.items()
            if cooldown.until > now or cooldown.needs_a_person
        }
        self._notices.replace("cooldown", cooling)
        self._announce_pause("breaker", self.breaker.why if self.breaker.tripped else None)
        self._announce_pause("daily budget", self.shared.day_is_spent(now))
        self._limit_log.update(self._unrecorded_waits(now), now)

    def reset(self, everything: bool) -> None:
        self.accounts.reset(everything)
        self.breaker.reset()
        self._notices.replace(_SET_UP, {})  # those that still hold come back with the next run

    def assign(
        self, task_file: TaskFile, resolved: ResolvedSettings, running: Counter[str], now: float
    ) -> Assignment | Wait:
        """`running` counts the runs of each agent. A Wait has an `until` only if it will end by itself."""
        day_is_spent = self.shared.day_is_spent(now)
        if day_is_spent:
            _, next_midnight = spend.day_bounds(now)
            return Wait(day_is_spent, until=next_midnight)
        sponsor_is_spent = self.shared.sponsor_is_spent(task_file.record)
        if sponsor_is_spent:
            return Wait(sponsor_is_spent)
        if not self.breaker.allows(task_file.id, now):
            return Wait(self.breaker.why)

        step = task_file.record.step
        if step and step.pinned:
            resolved = replace(resolved, agent=replace(resolved.agent, fallback=()))
        choice = self._choose(resolved, running, now)
        if isinstance(choice, Assignment):
            self.accounts.note_start(choice.key, now)
            self.breaker.note_start(now)
        else:
            self._waiting.setdefault(choice.why, []).append(task_file)
        return choice

    def warn_unpriced(self, run: RunRecord) -> None:
        name = run.model or run.agent
        fix = f'Set its prices under [prices."{name}"], or give the budget in tokens.'
        text = f"Warning: {name} reports no cost, so a dollar budget cannot stop it. {fix}"
        self._notices.set(("unpriced", name), text)

    def _unrecorded_waits(self, now: float) -> Iterator[LimitWait]:
        """The cooldowns that hold only tasks whose own runs do not show the wait."""
        for key, cooldown in self.accounts.cooldowns.items():
            waiting = self._waiting.get(cooldown.describe(key), [])
            last_runs = [task_file.record.runs[-1] for task_file in waiting if task_file.record.runs]
            if waiting and not any(run.fault in FIRST_COOLDOWN for run in last_runs):
                yield LimitWait(key, cooldown.cause, now, cooldown.until)

    def _choose(self, resolved: ResolvedSettings, running: Counter[str], now: float) -> Assignment | Wait:
        """The first account that works. A short delay is waited out, since the next account may cost more."""
        self.accounts.drop_future_cooldowns(now)
        if resolved.settings.sandbox is True:
            no_sandbox = self._why_no_sandbox()
            if no_sandbox:
                return Wait(no_sandbox)
        waits = []
        for choice in choices(resolved):
            cannot_run = self._why_cannot_run(choice, resolved.repo)
            if cannot_run:
                waits.append(Wait(cannot_run))
                continue
            if choice.allows_overage:
                self.accounts.allow_overage(choice.key)
            cooldown = self.accounts.cooldowns.get(choice.key)
            if cooldown and cooldown.until > now:
                wait = Wait(cooldown.describe(choice.key), until=None if cooldown.needs_a_person else cooldown.until)
                if cooldown.is_brief:
                    return wait
                waits.append(wait)
                continue

            limit = choice.agent.max_concurrent
            if limit is not None and running[choice.agent.name] >= limit:
                return Wait(f"{choice.agent.name} is at its limit of {words.plural(limit, 'run')}")
            if cooldown and cooldown.next_start > now:
                return Wait(f"{choice.key} is back, and its runs start one by one", until=cooldown.next_start)
            return choice
        return min(waits, key=lambda wait: wait.until or math.inf)

    def _why_no_sandbox(self) -> str | None:
        if _SANDBOX not in self._cannot_run:
            self._cannot_run[_SANDBOX] = None
            try:
                support.probe(self._board.layout.home)
            except support.SandboxUnavailable as error:
                self._cannot_run[_SANDBOX] = f"No run starts, because {error}"
        return self._cannot_run[_SANDBOX]

    def _why_cannot_run(self, choice: Assignment, repo: str | None) -> str | None:
        if (choice.key, repo) not in self._cannot_run:
            self._cannot_run[choice.key, repo] = self._check(choice, repo)
        return self._cannot_run[choice.key, repo]

    def _check(self, choice: Assignment, repo: str | None) -> str | None:
        """Return what is wrong, if the agent must not be started on this account. Warn of anything doubtful."""
        try:
            missing = registry.missing_program(choice.agent, environment.expand_variables(choice.env).get("PATH"))
            if missing:
                fix = "Install it, or choose another: mdfleet config set agent=NAME"
                raise MdfleetError(f"{missing} is not installed", fix)
            for advice in check_account(choice, repo):
                self._notices.set((_SET_UP, advice.message), f"Warning: {advice.message}. {advice.fix}")
        except MdfleetError as error:
            return f"{choice.key} cannot run: {error}"
        return None

    def _announce_pause(self, key: str, why: str | None) -> None:
        if not why:
            self._notices.clear(key)
            return
        is_news = self._notices.set(key, f"Paused: {why}.")
        if is_news:
            self._board.note("", Verb.PAUSED, SUPERVISOR, why)
