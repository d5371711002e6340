"""The agents topic: whether each agent can run, how each account pays, and whether a budget can stop it."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, product

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.credentials import given
from mdfleet.agents.protocol import Agent, Env
from mdfleet.budgets.account_check import check_account, host_of
from mdfleet.budgets.accounts import Accounts
from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.budgets.pricing import Pricing
from mdfleet.config import agent_types
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.config.layout import Layout
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, Level, abbreviate_home
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.store import spend
from mdfleet.store.board import Board

_WEEK = 7 * 86400
_UNTESTED_AGY = Finding(
    WARNING,
    "agy is untested. It needs version 1.4.10 for `--settings`, and a print timeout would cut its runs short",
    "Check `agy --version`. Leave `--print-timeout` out of `args`, or make it longer than `timeout`.",
)


def findings(inventory: Inventory) -> Iterator[Finding]:
    if not inventory.blank_tasks:
        yield Finding(WARNING, "no coding agent is installed", f"Install one of {words.listing(agent_types.BUILT_IN)}.")
    yield from _unknown_agents(inventory)
    in_use = {resolved.agent.name for resolved in inventory.settings_in_use}
    for name, accounts in groupby(inventory.accounts, lambda account: account.agent.name):
        yield from _check_agent(inventory, list(accounts), is_in_use=name in in_use)
    if inventory.board:
        yield from _cooldowns(inventory.board.layout, {account.key for account in inventory.accounts})
        yield from _unenforceable_budgets(inventory, inventory.board)


def _unknown_agents(inventory: Inventory) -> Iterator[Finding]:
    reported = set()
    for task in inventory.blank_tasks:
        try:
            inventory.config.resolve(task)
        except BadInput as error:
            if error.cause not in reported:
                reported.add(error.cause)
                yield Finding.from_error(error, about=f"lane {task.lane}" if task.lane else "mdfleet.toml")


def _check_agent(inventory: Inventory, accounts: list[Assignment], is_in_use: bool) -> Iterator[Finding]:
    """Check the accounts of one agent. A broken agent is a problem only if tasks go to it."""
    agent = accounts[0].agent
    if is_in_use:
        level = PROBLEM
        install_fix = "Install it, or choose another: mdfleet config set agent=NAME"
    else:
        level = WARNING
        install_fix = "Install it, or take it out of mdfleet.toml."

    runnable: dict[str, Env] = {}
    missing_programs = []
    for account in accounts:
        try:
            env = inventory.run_environment(account)
            missing = registry.missing_program(agent, env["PATH"])
        except MdfleetError as error:
            yield Finding.from_error(error, level, about=account.key)
            continue
        if missing:
            missing_programs.append(missing)
        else:
            runnable[account.key] = env
    for program in dict.fromkeys(missing_programs):
        yield Finding(level, f"{agent.name} cannot run: {program} is not installed", install_fix)
    if not runnable:
        return

    if _is_missing_from_worktrees(agent, inventory):
        message = f"{agent.name} cannot run: a worktree of {inventory.targets[0].name} has no {agent.command[0]}"
        yield Finding(level, message, "Commit it, add it to `copy`, or give its absolute path.")
        return
    adapter = registry.create_adapter(agent.type)
    for account_key, account_env in runnable.items():
        yield _describe_billing(account_key, adapter, account_env)
    yield from _check_accounts(inventory, [account for account in accounts if account.key in runnable], level)
    if agent.type == "agy":
        yield _UNTESTED_AGY
    yield from _withheld_api_keys(agent.name, adapter, list(runnable.values()))


def _check_accounts(inventory: Inventory, accounts: list[Assignment], level: Level) -> list[Finding]:
    """Report what the supervisor would refuse or warn of. A repository's own settings may name a gateway."""
    found = []
    repos: Sequence[str | None] = inventory.repo_paths
    for account, repo in product(accounts, repos or [None]):
        try:
            found += [Finding(WARNING, advice.message, advice.fix) for advice in check_account(account, repo)]
        except MdfleetError as error:
            found.append(Finding.from_error(error, level, about=f"{account.key} cannot run"))
    return list(dict.fromkeys(found))


def _is_missing_from_worktrees(agent: AgentSettings, inventory: Inventory) -> bool:
    """Whether the agent's program is a relative path that no worktree would have."""
    if not agent.command:
        return False
    program = agent.command[0]
    if "/" not in program or os.path.isabs(program) or not inventory.targets:
        return False
    return not any(_may_provide(target, os.path.normpath(program)) for target in inventory.targets)


def _may_provide(target: TargetBranch, program: str) -> bool:
    if target.settings.setup:  # `setup` may build the program.
        return True
    if any(program.startswith(f"{folder}/") for folder in target.settings.link):
        return True
    # A task's `dir` key can make the path relative to any folder.
    return any(f"/{path}".endswith(f"/{program}") for path in [*target.tracked, *target.copied])


def _describe_billing(account_key: str, adapter: Agent, env: Env) -> Finding:
    if not adapter.converses:
        return Finding(OK, f"{account_key} is a plain command; how it pays cannot be told")
    billing = adapter.billing(env)
    if not billing:
        fix = f"Start `{adapter.program}` with this account's `env` and log in, or name an API key in that `env`."
        return Finding(WARNING, f"{account_key} is installed, but no login is to be seen", fix)
    if billing == "unknown":
        return Finding(OK, f"{account_key} is installed, and does not tell how it pays")
    billing = " ".join(abbreviate_home(word) for word in billing.split(" "))
    hosts = [host_of(env[name]) for vendor in adapter.vendors for name in given(env, vendor.addresses)]
    if hosts:
        billing += f", at {words.listing(hosts)}"
    return Finding(OK, f"{account_key} is installed, and pays {billing}")


def _withheld_api_keys(agent_name: str, adapter: Agent, envs: Sequence[Env]) -> Iterator[Finding]:
    """Report the keys in the user's shell that reach no account, and that would change how an account pays."""
    for key in chain.from_iterable(vendor.keys for vendor in adapter.vendors):
        value = os.environ.get(key)
        if not value or any(key in env for env in envs):
            continue
        billing_without = [adapter.billing(env) for env in envs]
        billing_with = [adapter.billing({**env, key: value}) for env in envs]
        if billing_with != billing_without:
            yield Finding(
                OK if any(billing_without) else WARNING,
                f"{key} is set here but is not passed to {agent_name}, so it is not billed",
                f"To pay with it: mdfleet config set 'agents.{agent_name}.env.{key}=${key}'",
            )


def _cooldowns(layout: Layout, account_keys: set[str]) -> Iterator[Finding]:
    for key, cooldown in Accounts(layout).cooldowns.items():
        if key not in account_keys:
            continue
        if cooldown.needs_a_person:
            headline = f"{key} is set aside ({cooldown.cause})"
            yield Finding(WARNING, headline, f"{cooldown.fix}.", cooldown.said or None)
        elif cooldown.until > time.time():
            yield Finding(WARNING, cooldown.summary(key), f"{cooldown.fix}.")


def _unenforceable_budgets(inventory: Inventory, board: Board) -> Iterator[Finding]:
    """A dollar budget needs either the cost that the agent reports, or prices for its model."""
    without_cost = _budgeted_choices_without_cost(inventory)
    if not without_cost:
        return
    pricing = Pricing(board.layout, inventory.config.settings.prices)
    latest_models = _latest_models(board)
    for choice in without_cost:
        agent = choice.agent.name
        # Where no model is set, the program probably picks the model of its latest run.
        model = choice.model or latest_models.get(agent)
        if choice.agent.type == "command":
            yield Finding(WARNING, f"{agent} reports no usage, so no budget can stop it", "Bound it with `timeout`.")
        elif not pricing.knows(model, f"{agent}:{choice.model or ''}", agent):
            yield Finding(
                WARNING,
                f"{agent} reports no cost and {model or 'its model'} has no prices, so a dollar budget cannot stop it",
                f'Set `input` and `output` under [prices."{model or agent}"], or give the budget in tokens.',
            )


def _budgeted_choices_without_cost(inventory: Inventory) -> list[Assignment]:
    """Each pair of agent and model that may run under a dollar budget, and does not report its cost."""
    found = {}
    for resolved in inventory.settings_in_use:
        budgets = (resolved.budget, resolved.settings.daily_budget)
        if not any(budget and budget.dollars < math.inf for budget in budgets):
            continue
        for choice in choices(resolved):
            if not registry.create_adapter(choice.agent.type).reports_cost:
                found[choice.agent.name, choice.model] = choice
    return list(found.values())


def _latest_models(board: Board) -> dict[str, str | None]:
    """The model of each agent's latest run in the past week."""
    runs = [run for _, run in spend.runs_since(board, time.time() - _WEEK)]
    runs.sort(key=lambda run: run.started)
    return {run.agent: run.model for run in runs}
