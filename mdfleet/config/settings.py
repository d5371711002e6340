"""`mdfleet.toml`: every key, its default and how it is read."""

from __future__ import annotations

import contextlib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mdfleet import words
from mdfleet.config import agent_types
from mdfleet.config.notify_settings import NOTIFY_KEYS, NotifySettings
from mdfleet.config.ray_settings import RAY_KEYS, RaySettings
from mdfleet.config.toml_values import (
    Readers,
    as_argv,
    as_env,
    as_list,
    as_optional,
    as_switch,
    as_table,
    as_text,
    read_table,
)
from mdfleet.errors import BadInput
from mdfleet.model import globs, values
from mdfleet.model.task import LAND, PLAN
from mdfleet.model.values import Budget

BUILT_IN_AGENTS = agent_types.BUILT_IN
# What `init --auto` writes. Each could stop work that lands without it, so none is a default.
RECOMMENDED: Mapping[str, str | bool | int] = {"hooks": True, "max_file_size": "5MB", "max_new_files": 200}
COMMIT_FIELDS = ("subject", "title", "summary", "id", "lane")


@dataclass(frozen=True)
class Account:
    name: str = "default"
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. Cached tokens cost as much as other input unless priced."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class ContextLimit:
    """A share of the model's window, or a number of tokens."""

    share: float | None = None
    tokens: int | None = None

    def reached(self, used: int, window: int | None) -> bool:
        limit = self.tokens or (self.share and window and self.share * window)
        return bool(limit and used >= limit)

    def __str__(self) -> str:
        return f"{self.share:.0%}" if self.share else str(self.tokens or "off")


@dataclass(frozen=True)
class AgentSettings:
    """One `[agents.NAME]` table. `type` is a built-in agent's name, or "command"."""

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


@dataclass(frozen=True)
class Settings:
    agent: str = "claude"
    model: str | None = None
    max_concurrent: int = 3
    repo: str | None = None
    target: str | None = None
    check: str | None = None
    check_timeout: float = 1800
    runner: str = "local"
    setup: str | None = None
    setup_inputs: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    hooks: bool | None = None  # None if nobody has decided, which is worth a warning where there are hooks
    commit_message: str | None = None
    max_file_size: int | None = None
    max_new_files: int | None = None
    after_land: str | None = None
    land: str = "merge"
    plan: str = "none"
    budget: Budget | None = None
    daily_budget: Budget | None = None
    reserve: float = 0
    handover: ContextLimit = ContextLimit(share=0.8)
    stall: float = 900
    attempts: int = 3
    timeout: float = 7200
    settle: float = 10
    shared: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    max_filed: int = 20
    max_depth: int = 3
    min_free_disk: int = 200 * 1024**2
    agents: Mapping[str, AgentSettings] = field(default_factory=dict)
    repos: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    prices: Mapping[str, Price] = field(default_factory=dict)
    resources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notify: NotifySettings = field(default_factory=NotifySettings)
    ray: RaySettings = field(default_factory=RaySettings)

    def find_agent(self, name: str) -> AgentSettings | None:
        found = self.agents.get(name) or self.agents.get(name.lower())
        return found or (AgentSettings(name, name) if agent_types.is_known(name) else None)

    @property
    def uses_ray(self) -> bool:
        return any(keys.get("runner", self.runner) == "ray" for keys in [{}, *self.repos.values()])

    def for_repo(self, repo: str | None) -> Settings:
        """These settings with that repository's own table laid over them."""
        return replace(self, **self.repos[repo]) if repo and repo in self.repos else self


def _globs(value: object) -> tuple[str, ...]:
    return tuple(map(globs.clean, as_list(value)))


def _folders(value: object) -> tuple[str, ...]:
    folders = tuple(values.inside_path(item).removesuffix("/**") for item in as_list(value))
    for folder in folders:
        if not folder or re.search(r"[*?]", folder) or folder.split("/")[0] == ".git":
            raise BadInput(f"“{folder or '.'}” is not a folder in the project", 'Name each one, like ["data"].')
    return folders


def _commit_template(value: object) -> str | None:
    template = as_optional(value)
    for name in re.findall(r"\{(\w*)\}", template or ""):
        if name not in COMMIT_FIELDS:
            raise BadInput(f"unknown field {{{name}}}", words.suggest(name, COMMIT_FIELDS))
    return template


def _budget(value: object) -> Budget | None:
    return values.budget(as_text(value)) if value != "" else None


def _share(value: object) -> float:
    match = re.fullmatch(r"(\d{1,2}(?:\.\d+)?)\s*%|0", as_text(value))
    if not match:
        raise BadInput(f"{value} is not a percentage under 100", 'Write it like "10%".')
    return float(match[1] or 0) / 100


def _context_limit(value: object) -> ContextLimit:
    text = as_text(value).lower()
    if text == "off" or text.endswith("%"):
        return ContextLimit(share=None if text == "off" else _share(text))
    with contextlib.suppress(BadInput, OverflowError):
        return ContextLimit(tokens=int(values.budget(text).tokens))
    raise BadInput(f"{value} is not understood", 'Use a share like "80%", tokens like "150k", or "off".')


def _dollars(value: object) -> float:
    if not re.fullmatch(r"\$?\d+(?:\.\d+)?", as_text(value)):
        raise BadInput(f"{value} is not a price", "Give dollars for a million tokens, like 1.25.")
    return float(as_text(value).lstrip("$"))


def _accounts(value: object) -> tuple[Account, ...]:
    if not isinstance(value, list):
        raise BadInput("must be a list", 'Write it like [{ name = "work", env = { NAME = "value" } }].')
    tables = (_read(item, {"name": as_text, "env": as_env}, "account.", "") for item in value)
    accounts = tuple(Account(**{"name": str(number), **table}) for number, table in enumerate(tables, 1))
    if len({account.name for account in accounts}) < len(accounts):
        raise BadInput("two accounts have the same name", "Give each its own.")
    return accounts or (Account(),)


def _type(value: object) -> str:
    if (name := as_text(value)) != "command" and not agent_types.is_known(name):
        known = [*agent_types.BUILT_IN, *agent_types.installed(), "command"]
        raise BadInput(f"there is no agent of type {name}", words.suggest(name, known))
    return name


REPO_KEYS: Readers = {
    "agent": as_text,
    "model": as_optional,
    "target": as_optional,
    "check": as_optional,
    "check_timeout": lambda value: values.time_limit(as_text(value)),
    "runner": lambda value: values.choice(as_text(value), ("local", "ray")),
    "setup": as_optional,
    "setup_inputs": _globs,
    "copy": _globs,
    "link": _folders,
    "allow": as_list,
    "hooks": as_switch,
    "commit_message": _commit_template,
    "max_file_size": lambda value: values.size(as_text(value)),
    "max_new_files": lambda value: values.count(as_text(value), least=0),
    "after_land": as_optional,
    "land": lambda value: values.choice(as_text(value), LAND),
    "plan": lambda value: values.choice(as_text(value), PLAN),
    "budget": _budget,
    "attempts": lambda value: values.count(as_text(value)),
    "timeout": lambda value: values.time_limit(as_text(value)),
    "shared": _globs,
    "protected": _globs,
}
KEYS: Readers = {
    **REPO_KEYS,
    "max_concurrent": lambda value: values.count(as_text(value), least=0),
    "repo": as_optional,
    "daily_budget": _budget,
    "resources": lambda value: {name: as_list(units) for name, units in as_table(value).items()},
    "reserve": _share,
    "handover": _context_limit,
    "stall": lambda value: values.time_limit(as_text(value)),
    "settle": lambda value: values.duration(as_text(value)),
    "max_filed": lambda value: values.count(as_text(value), least=0),
    "max_depth": lambda value: values.count(as_text(value), least=0),
    "min_free_disk": lambda value: values.size(as_text(value)),
}
AGENT_KEYS: Readers = {
    "type": _type,
    "command": as_argv,
    "args": as_argv,
    "env": as_env,
    "accounts": _accounts,
    "fallback": as_list,
    "reserve": _share,
    "model": as_optional,
    "permissions": lambda value: values.choice(as_text(value), ("workspace", "full")),
    "allow": as_list,
    "max_concurrent": lambda value: values.count(as_text(value), least=0),
}


_TOML_SLIPS = (
    ("(?m)^```", "Remove the ``` lines."),
    ("[“”‘’]", "Type straight quotes in place of curly ones."),
    ("\xa0", "Type plain spaces in place of no-break ones."),
)


def parse(text: str) -> Settings:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        fix = next((fix for mark, fix in _TOML_SLIPS if re.search(mark, text)), "Text values need double quotes.")
        raise BadInput(f"not valid TOML: {words.one_line(str(error))}", fix) from None
    tables = _read(table, {**KEYS, **dict.fromkeys(("agents", "repos", "prices", "notify", "ray"), as_table)}, "", text)
    agents = {name: {} for name in BUILT_IN_AGENTS} | tables.pop("agents", {})
    repos = tables.pop("repos", {})
    prices = tables.pop("prices", {})
    notify = NotifySettings(**_read(tables.pop("notify", {}), NOTIFY_KEYS, "notify.", text))
    ray = RaySettings(**_read(tables.pop("ray", {}), RAY_KEYS, "ray.", text))
    settings = Settings(
        **tables,
        notify=notify,
        ray=ray,
        prices={name: _price(name, keys, text) for name, keys in prices.items()},
        agents={name: _agent(name, keys, text) for name, keys in agents.items()},
        repos={real_path(path): _read(keys, REPO_KEYS, f'repos."{path}".', text) for path, keys in repos.items()},
    )
    for agent in settings.agents.values():
        for name in (entry.partition(":")[0] for entry in agent.fallback):
            if not settings.find_agent(name):
                raise BadInput(f"agents.{agent.name}.fallback: unknown agent {name}", words.suggest(name, agents))
    return settings


def _price(name: str, table: object, text: str) -> Price:
    keys = _read(table, dict.fromkeys(Price.__annotations__, _dollars), f'prices."{name}".', text)
    if not {"input", "output"} <= keys.keys():
        raise BadInput(
            f'prices."{name}" needs both input and output', "Set them together, in dollars a million tokens."
        )
    return Price(**keys)


def real_path(path: str, base: str = "") -> str:
    if "\0" in path:
        raise BadInput("a path has a NUL character", "Type it again.")
    return os.path.realpath(os.path.join(base, os.path.expanduser(path)))


def _agent(name: str, table: object, text: str) -> AgentSettings:
    keys = _read(table, AGENT_KEYS, f"agents.{name}.", text)
    own_type = name in BUILT_IN_AGENTS or ("command" not in keys and agent_types.is_known(name))
    agent = AgentSettings(name, keys.pop("type", name if own_type else "command"), **keys)
    if agent.type == "command" and not agent.command:
        raise BadInput(f"agents.{name} has no command", 'Add one, like command = ["./my-agent"].')
    return agent


def _read(table: object, readers: Readers, prefix: str, text: str) -> dict[str, Any]:
    return read_table(table, readers, prefix, text, top=KEYS)
