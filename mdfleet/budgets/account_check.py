"""Whether an account would pay as the user meant it to. The supervisor and `doctor` both tell what is found here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.credentials import Vendor, given
from mdfleet.agents.protocol import Advice, Env, Gateway
from mdfleet.budgets.assignment import Assignment
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment

_VENDORS_OWN_HOSTS = ("api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com")


def check_account(choice: Assignment, repo: str | None) -> list[Advice]:
    """Return the warnings about an account. Raises MdfleetError if it must not run."""
    adapter = registry.create_adapter(choice.agent.type)
    env = environment.for_account(os.environ, choice.agent, choice.account)
    project = Path(repo) if repo else None
    as_assigned = replace(choice.agent, env=choice.env, model=choice.model or choice.agent.model)
    warnings = list(adapter.setup_warnings(as_assigned, env))
    for vendor in adapter.vendors:
        warnings += _exported_variables(choice, vendor, env)
    for gateway in adapter.gateways(choice.agent, env, project):
        if host_of(gateway.address) not in _VENDORS_OWN_HOSTS:
            warnings += _login_at_gateway(choice, gateway)
    return warnings


def _exported_variables(choice: Assignment, vendor: Vendor, env: Env) -> Iterator[Advice]:
    """Tell of a gateway or a cloud that the shell selects, unless the settings say what to do about it."""
    for name in given(os.environ, vendor.addresses):
        if name in env or name in choice.env or host_of(os.environ[name]) in _VENDORS_OWN_HOSTS:
            continue
        key = vendor.gateway_keys_in(os.environ)[0]
        yield Advice(
            f"{choice.key} does not use the gateway in {name}, as that goes with {key}, which is not passed on",
            f"To use both: {_how_to_set(choice, key, f'${key}')}. To do without: {_how_to_set(choice, name, '')}",
        )
    for name in given(os.environ, vendor.switches):
        if name in choice.env:
            continue
        if name in env:
            message = f"{choice.key} pays by the token, because {name} is exported"
        else:
            message = f"{choice.key} pays with its own credential, although {name} is exported"
        accept, refuse = _how_to_set(choice, name, f"${name}"), _how_to_set(choice, name, "")
        yield Advice(message, f"To use that cloud, with no warning: {accept}. To do without: {refuse}")


def _login_at_gateway(choice: Assignment, gateway: Gateway) -> Iterator[Advice]:
    """A login may go to a gateway, but never in place of a key that was meant for it and is withheld."""
    if any(name in choice.env for name in gateway.vendor.logins):
        return
    host = host_of(gateway.address)
    withheld = _withheld_keys(choice, gateway)
    key = (withheld or gateway.keys)[-1]
    fix = f"To send a key: {_how_to_set(choice, key, f'${key}')}. To send the login: {_how_to_set(choice, key, '')}"
    if withheld:
        raise MdfleetError(f"its login would go to {host}, in place of {words.listing(withheld)}", fix)
    if not any(name in choice.env for name in gateway.keys):
        yield Advice(f"{choice.key} sends its login to {host}", fix)


def _withheld_keys(choice: Assignment, gateway: Gateway) -> list[str]:
    """Return the keys that the user has probably set for this gateway, and that the account does not get."""
    vendor = gateway.vendor
    keys = [key for key in gateway.keys if key not in choice.account.env]
    in_settings = given(choice.agent.env, keys)
    if in_settings:
        return in_settings

    exported = [key for key in given(os.environ, keys) if key not in choice.agent.env]
    exported_hosts = [host_of(os.environ[name]) for name in given(os.environ, vendor.addresses)]
    if exported_hosts and host_of(gateway.address) not in exported_hosts:
        return []  # They are for another gateway.
    if not exported_hosts and given(choice.env, vendor.addresses):
        # The shell knows nothing of this address, so an ordinary key there is for the vendor.
        return [key for key in exported if key in vendor.gateway_keys]
    return exported


def _how_to_set(choice: Assignment, name: str, value: str) -> str:
    if choice.key == choice.agent.name:
        return f"mdfleet config set 'agents.{choice.agent.name}.env.{name}={value}'"
    return f'put {name} = "{value}" in the account\'s `env`'


def host_of(address: str) -> str:
    """Return the host and port alone, as the rest of an address may hold a secret."""
    authority = re.split("[/?#]", address.split("://", 1)[-1])[0]
    return authority.rpartition("@")[2]
