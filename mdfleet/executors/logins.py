"""Where the accounts in the settings keep their logins, so that a sandbox can hide them from one another."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from mdfleet.agents import credentials, registry
from mdfleet.agents.protocol import Agent, Storage
from mdfleet.config.settings import Settings
from mdfleet.config.toml_values import VARIABLE
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.sandbox import secrets

_CREDENTIALS = {name for vendor in credentials.VENDORS for name in (*vendor.credentials, *vendor.headers)}


def storage_of(adapter: Agent, env: Mapping[str, str], configured: Mapping[str, str]) -> Storage:
    """`configured` are the variables from the settings. For a plain command, they say which folders are its own."""
    storage = adapter.storage(env)
    if storage != Storage():
        return storage
    logins = []
    for vendor in credentials.VENDORS:
        logins += [Path(env[name], file) for name, file in vendor.folders.items() if name in configured and name in env]
    logins = [login for login in logins if login.is_absolute() and login.parent.is_dir()]
    return Storage(folders=[login.parent for login in logins], logins=logins)


def paths(settings: Settings) -> list[Path]:
    """List the files of every account, and those that each program uses when nothing is set."""
    found: list[Path] = []
    for agent in settings.agents.values():
        with contextlib.suppress(MdfleetError):  # An agent that cannot run is reported when a task needs it.
            adapter = registry.create_adapter(agent.type)
            found += adapter.storage({"HOME": str(Path.home())}).paths + adapter.storage(os.environ).paths
            for account in agent.accounts:
                configured = environment.expand_known_variables({**agent.env, **account.env})
                found += storage_of(adapter, {**os.environ, **configured}, configured).paths
    return secrets.existing(found)


def variables(settings: Settings) -> set[str]:
    """Name the variables that hold a model's credentials, including those from which the settings read one."""
    names = set(_CREDENTIALS)
    for agent in settings.agents.values():
        for env in [agent.env, *(account.env for account in agent.accounts)]:
            for name in _CREDENTIALS.intersection(env):
                names.update(match[1] or match[2] for match in VARIABLE.finditer(env[name]))
    return names
