"""Whether each agent can run, who pays for it, and whether a budget can stop it."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from itertools import groupby

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Agent, Env
from mdfleet.budgets.accounts import Accounts
from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.budgets.pricing import Pricing
from mdfleet.config import agent_types
from mdfleet.config.settings import AgentSettings
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, Level, shown
from mdfleet.doctor.subject import Subject
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.executors.environment import BILLING_KEYS
from mdfleet.store import spend
from mdfleet.store.board import Board

_RECENT = 7 * 86400


def findings(subject: Subject) -> Iterator[Finding]:
    if not subject.defaults:
        yield Finding(WARNING, "no coding agent is installed", f"Install one of {words.listing(agent_types.BUILT_IN)}.")
    yield from _unknown(subject)
    needed = {resolved.agent.name for resolved in subject.in_use}
    for name, accounts in groupby(subject.accounts, lambda account: account.agent.name):
        yield from _agent(subject, list(accounts), PROBLEM if name in needed else WARNING)
    if subject.board:
        yield from _resting(subject.board, {account.key for account in subject.accounts})
        yield from _budgets(subject, subject.board)


def _unknown(subject: Subject) -> Iterator[Finding]:
    told = set()
    for task in subject.defaults:
        try:
            subject.config.resolve(task)
        except BadInput as error:
            if error.cause not in told:
                yield Finding.of(error, about=f"lane {task.lane}" if task.lane else "mdfleet.toml")
            told.add(error.cause)


def _agent(subject: Subject, accounts: list[Assignment], if_unfit: Level) -> Iterator[Finding]:
    settings = accounts[0].agent
    fit: dict[str, Env] = {}
    absent: dict[str, None] = {}
    for account in accounts:
        try:
            env = subject.environment(account)
            if program := registry.missing_program(settings, env["PATH"]):
                absent[program] = None
            else:
                fit[account.key] = env
        except MdfleetError as error:
            yield Finding.of(error, if_unfit, about=account.key)
    for program in absent:
        other = (
            "choose another: mdfleet config set agent=NAME" if if_unfit is PROBLEM else "take it out of mdfleet.toml."
        )
        yield Finding(if_unfit, f"{settings.name} cannot run: {program} is not installed", f"Install it, or {other}")
    if fit and (lacking := _lacking(subject, settings)):
        message = f"{settings.name} cannot run: a worktree of {lacking} has no {settings.command[0]}"
        yield Finding(if_unfit, message, "Commit it, add it to `copy`, or give its absolute path.")
    elif fit:
        adapter = registry.adapter(settings.type)
        yield from (_billing(key, adapter, env) for key, env in fit.items())
        yield from _withheld(settings.name, adapter, list(fit.values()))


def _lacking(subject: Subject, settings: AgentSettings) -> str | None:
    """The target, if the agent's program is given by a path in the worktree and nothing would put it there."""
    program = settings.command[0] if settings.command else ""
    if "/" not in program or os.path.isabs(program) or not subject.sites:
        return None
    path = os.path.normpath(program)
    # A task's `dir` may make it any folder's, and `setup` may build it.
    offered = (
        site.settings.setup
        or path.startswith(tuple(f"{folder}/" for folder in site.settings.link))
        or any(f"/{file}".endswith(f"/{path}") for file in [*site.tree, *site.copied])
        for site in subject.sites
    )
    return None if any(offered) else subject.sites[0].target


def _billing(key: str, adapter: Agent, env: Env) -> Finding:
    if not adapter.converses:
        return Finding(OK, f"{key} is a plain command; how it pays cannot be told")
    if pays := adapter.billing(env):
        how = "does not tell how it pays" if pays == "unknown" else f"pays {' '.join(map(shown, pays.split(' ')))}"
        return Finding(OK, f"{key} is installed, and {how}")
    fix = f"Start `{adapter.program}` with this account's `env` and log in, or name an API key in that `env`."
    return Finding(WARNING, f"{key} is installed, but no login is to be seen", fix)


def _withheld(name: str, adapter: Agent, envs: list[Env]) -> Iterator[Finding]:
    """Keys that are set here, reach no account, and would change how one pays."""
    for key in BILLING_KEYS:
        if os.environ.get(key) and not any(key in env for env in envs):
            ways = [(adapter.billing(env), adapter.billing({**env, key: os.environ[key]})) for env in envs]
            if any(without != given for without, given in ways):
                yield Finding(
                    OK if any(without for without, _ in ways) else WARNING,
                    f"{key} is set here but is not passed to {name}, so it is not billed",
                    f"To pay with it: mdfleet config set 'agents.{name}.env.{key}=${key}'",
                )


def _resting(board: Board, keys: set[str]) -> Iterator[Finding]:
    for key, rest in Accounts(board.layout).cooldowns.items():
        if key in keys and rest.needs_a_person:
            message, _, fix = rest.describe(key).rpartition(". ")
            yield Finding(WARNING, message, f"{fix}.", rest.said or None)
        elif key in keys and rest.until > time.time():
            yield Finding(WARNING, rest.describe(key), "Wait, or give the agent more `accounts` or a `fallback`.")


def _budgets(subject: Subject, board: Board) -> Iterator[Finding]:
    capped = {
        (choice.agent.name, choice.model): choice.agent.type
        for resolved in subject.in_use
        if any(budget and budget.dollars < math.inf for budget in (resolved.budget, resolved.settings.daily_budget))
        for choice in choices(resolved)
        if not registry.adapter(choice.agent.type).reports_cost
    }
    if not capped:
        return
    pricing = Pricing(board.layout, subject.config.settings.prices)
    recent = sorted((run for _, run in spend.runs_since(board, time.time() - _RECENT)), key=lambda run: run.started)
    last_model = {run.agent: run.model for run in recent}  # the one that the program picks, where none is set
    for (agent, asked_for), agent_type in capped.items():
        model = asked_for or last_model.get(agent)
        if agent_type == "command":
            yield Finding(WARNING, f"{agent} reports no usage, so no budget can stop it", "Bound it with `timeout`.")
        elif not pricing.knows(model, f"{agent}:{asked_for or ''}", agent):
            yield Finding(
                WARNING,
                f"{agent} reports no cost and {model or 'its model'} has no prices, so a dollar budget cannot stop it",
                f'Set `input` and `output` under [prices."{model or agent}"], or give the budget in tokens.',
            )
