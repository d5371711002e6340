"""The `[agents.NAME]` tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mdfleet import words
from mdfleet.config import agent_types
from mdfleet.config import toml_values as toml
from mdfleet.config.toml_values import Readers, TableReader
from mdfleet.errors import BadInput
from mdfleet.model.lenient_keys import EFFORT_CHOICES


@dataclass(frozen=True)
class Account:
    """One login for an agent program, selected by environment variables."""

    name: str = "default"
    env: Mapping[str, str] = field(default_factory=dict)
    overage: bool | None = None  # None means as the agent's table says.


@dataclass(frozen=True)
class AgentSettings:
    """One `[agents.NAME]` table. `type` is the name of an adapter, or "command"."""

    name: str
    type: str
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    model: str | None = None
    permissions: str = "workspace"
    allow: tuple[str, ...] = ()
    max_concurrent: int | None = None
    accounts: tuple[Account, ...] = (Account(),)
    fallback: tuple[str, ...] = ()
    reserve: float | None = None
    overage: bool = False  # Whether runs go on at extra cost once a plan is used up.
    effort: str | None = None


_ACCOUNT_KEYS: Readers = {"name": toml.as_text, "env": toml.as_env, "overage": toml.as_boolean}


def _as_type(value: object) -> str:
    name = toml.as_text(value)
    if name != "command" and not agent_types.is_known(name):
        known = [*agent_types.BUILT_IN, *agent_types.installed(), "command"]
        raise BadInput(f"there is no agent of type {name}", words.suggest(name, known))
    return name


def _as_accounts(value: object) -> tuple[Account, ...]:
    tables = toml.convert(value, list, "must be a list", 'Write it like [{ name = "work", env = { NAME = "value" } }].')
    accounts = []
    for number, table in enumerate(tables, 1):
        keys = TableReader().read(table, _ACCOUNT_KEYS, "account")
        keys.setdefault("name", str(number))
        accounts.append(Account(**keys))
    if len({account.name for account in accounts}) < len(accounts):
        raise BadInput("two accounts have the same name", "Give each account its own name.")
    return tuple(accounts) or (Account(),)


AGENT_KEYS: Readers = {
    "type": _as_type,
    "command": toml.as_argv,
    "args": toml.as_argv,
    "env": toml.as_env,
    "accounts": _as_accounts,
    "fallback": toml.as_list,
    "reserve": toml.as_fraction,
    "overage": toml.as_boolean,
    "model": toml.as_optional_text,
    "effort": toml.one_of(*EFFORT_CHOICES),
    "permissions": toml.one_of("workspace", "full"),
    "allow": toml.as_list,
    "max_concurrent": toml.as_count,
}


def read_agents(reader: TableReader, tables: Mapping[str, object]) -> dict[str, AgentSettings]:
    """Read the `[agents]` table. A built-in agent is in the result even if it has no table."""
    names = dict.fromkeys([*agent_types.BUILT_IN, *tables])
    return {name: _read_agent(reader, name, tables.get(name, {})) for name in names}


def _read_agent(reader: TableReader, name: str, table: object) -> AgentSettings:
    keys = reader.read(table, AGENT_KEYS, f"agents.{name}")
    if name in agent_types.BUILT_IN or ("command" not in keys and agent_types.is_known(name)):
        keys.setdefault("type", name)
    else:
        keys.setdefault("type", "command")
    agent = AgentSettings(name, **keys)
    if agent.type == "command" and not agent.command:
        raise BadInput(f"agents.{name} has no command", 'Add one, like command = ["./my-agent"].')
    return agent
