"""`mdfleet.toml`: every top-level key, its default, and how it is read."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from mdfleet import words
from mdfleet.config import agent_types, forge_settings
from mdfleet.config import toml_values as toml
from mdfleet.config.agent_settings import AgentSettings, read_agents
from mdfleet.config.notify_settings import NOTIFY_KEYS, NotifySettings
from mdfleet.config.ray_settings import RAY_KEYS, RaySettings
from mdfleet.config.toml_values import Readers, TableReader
from mdfleet.errors import BadInput
from mdfleet.model import globs, values
from mdfleet.model.lenient_keys import EFFORT_CHOICES, NOBODY
from mdfleet.model.task import LAND_CHOICES, PLAN_CHOICES, TEST_CHANGES_CHOICES
from mdfleet.model.values import Budget

# `init --auto` writes these keys. Each could stop work that lands without it, so none of them is a default.
# It writes `sandbox` too, but only where the sandbox works.
RECOMMENDED: Mapping[str, str | bool | int] = {
    "hooks": True,
    "max_file_size": "5MB",
    "max_new_files": 200,
    "test_changes": "hold",
}
COMMIT_FIELDS = ("subject", "title", "summary", "id", "lane")


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. Cached tokens cost as much as other input unless they have their own price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class ContextLimit:
    """The `handover` key: a share of the model's context window, a number of tokens, or neither if it is off."""

    share: float | None = None
    tokens: int | None = None

    def reached(self, used: int, window: int | None) -> bool:
        if self.tokens:
            return used >= self.tokens
        if self.share and window:
            return used >= self.share * window
        return False

    def __str__(self) -> str:
        if self.share:
            return f"{self.share:.0%}"
        return str(self.tokens or "off")


@dataclass(frozen=True)
class Settings:
    """The whole file. docs/settings.md explains each key."""

    agent: str = "claude"
    model: str | None = None
    effort: str | None = None
    escalate: tuple[str, ...] = ()
    max_concurrent: int = 3
    repo: str | None = None
    target: str | None = None
    check: str | None = None
    check_timeout: float = 1800
    max_checks: int | None = None  # None means one, but for a search for a culprit on Ray.
    recheck: str = "always"
    runner: str = "local"
    setup: str | None = None
    setup_inputs: tuple[str, ...] = ()
    setup_outputs: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    sandbox: bool | Literal["agent"] | None = None  # None means undecided, and counts as false.
    hide: tuple[str, ...] = ()
    check_network: bool = True
    hooks: bool | None = None  # None means undecided, which gets a warning in a repository that has hooks.
    commit_message: str | None = None
    max_file_size: int | None = None
    max_new_files: int | None = None
    tests: tuple[str, ...] | None = None  # None means the usual places, and the files that the checks name.
    test_changes: str = "report"
    prove: bool = False
    reviewer: str | None = None
    review_rounds: int = 3
    hold: tuple[str, ...] = ()
    after_land: str | None = None
    land: str = "merge"
    forge: str | None = None  # None means that it is told from the remote.
    forge_url: str | None = None
    forge_token: str | None = None  # `$NAME`: the variable that holds the token, and never the token itself.
    max_open_prs: int | None = None
    pr_poll: float = 60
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
        """Return an agent's table, or the defaults for an installed adapter that has no table."""
        agent = self.agents.get(name) or self.agents.get(name.lower())
        if agent is None and agent_types.is_known(name):
            return AgentSettings(name, type=name)
        return agent

    @property
    def uses_ray(self) -> bool:
        return self.runner == "ray" or any(keys.get("runner") == "ray" for keys in self.repos.values())

    def for_repo(self, repo: str | None) -> Settings:
        """Return these settings, overridden by the repository's own table."""
        if repo and repo in self.repos:
            return replace(self, **self.repos[repo])
        return self


def _as_globs(value: object) -> tuple[str, ...]:
    return tuple(map(globs.clean, toml.as_list(value)))


def _as_folders(value: object) -> tuple[str, ...]:
    folders = tuple(values.parse_repo_path(item).removesuffix("/**") for item in toml.as_list(value))
    for folder in folders:
        if not folder or re.search(r"[*?]", folder) or folder.split("/")[0] == ".git":
            raise BadInput(f"“{folder or '.'}” is not a folder in the project", 'Name each one, like ["data"].')
    return folders


def _as_sandbox(value: object) -> bool | str:
    if str(value).strip().lower() == "agent":
        return "agent"
    try:
        return toml.as_boolean(value)
    except BadInput:
        raise BadInput(f"{value} is not understood", 'Use true, false or "agent".') from None


def _as_positive_count(value: object) -> int:
    return values.parse_count(toml.as_text(value), minimum=1)


def _as_poll_interval(value: object) -> float:
    seconds = toml.as_duration(value)
    if seconds <= 0:
        raise BadInput("there must be a pause between polls", 'Use a time like "1m".')
    return seconds


def _as_effort(value: object) -> str | None:
    if value == "":
        return None
    return values.parse_choice(toml.as_text(value), EFFORT_CHOICES)


def _as_commit_template(value: object) -> str | None:
    template = toml.as_optional_text(value)
    for name in re.findall(r"\{(\w*)\}", template or ""):
        if name not in COMMIT_FIELDS:
            raise BadInput(f"unknown field {{{name}}}", words.suggest(name, COMMIT_FIELDS))
    return template


def _as_budget(value: object) -> Budget | None:
    if value == "":
        return None
    return values.parse_budget(toml.as_text(value))


def _as_context_limit(value: object) -> ContextLimit:
    text = toml.as_text(value).lower()
    if text == "off":
        return ContextLimit()
    if text.endswith("%"):
        return ContextLimit(share=toml.as_fraction(text))
    try:
        return ContextLimit(tokens=int(values.parse_budget(text).tokens))
    except (BadInput, OverflowError):  # A budget in dollars has infinite tokens.
        raise BadInput(f"{value} is not understood", 'Use a share like "80%", tokens like "150k", or "off".') from None


def _as_resources(value: object) -> dict[str, tuple[str, ...]]:
    return {name: toml.as_list(units) for name, units in toml.as_table(value).items()}


def _as_dollars(value: object) -> float:
    text = toml.as_text(value)
    if not re.fullmatch(r"\$?\d+(?:\.\d+)?", text):
        raise BadInput(f"{value} is not a price", "Give dollars for a million tokens, like 1.25.")
    return float(text.lstrip("$"))


# A `[repos."PATH"]` table may override these keys.
REPO_KEYS: Readers = {
    "agent": toml.as_text,
    "model": toml.as_optional_text,
    "effort": _as_effort,
    "escalate": toml.as_list,
    "target": toml.as_optional_text,
    "check": toml.as_optional_text,
    "check_timeout": toml.as_time_limit,
    "max_checks": _as_positive_count,
    "recheck": toml.one_of("always", "overlap"),
    "runner": toml.one_of("local", "ray"),
    "setup": toml.as_optional_text,
    "setup_inputs": _as_globs,
    "setup_outputs": toml.as_list,
    "copy": _as_globs,
    "link": _as_folders,
    "allow": toml.as_list,
    "sandbox": _as_sandbox,
    "hide": toml.as_list,
    "check_network": toml.as_boolean,
    "hooks": toml.as_boolean,
    "commit_message": _as_commit_template,
    "max_file_size": toml.as_size,
    "max_new_files": toml.as_count,
    "tests": _as_globs,
    "test_changes": toml.one_of(*TEST_CHANGES_CHOICES),
    "prove": toml.as_boolean,
    "reviewer": toml.as_optional_text,
    "review_rounds": _as_positive_count,
    "hold": _as_globs,
    "after_land": toml.as_optional_text,
    "land": toml.one_of(*LAND_CHOICES),
    "forge": toml.one_of("github", "gitea", "forgejo"),
    "forge_url": forge_settings.as_forge_url,
    "forge_token": forge_settings.as_token_variable,
    "max_open_prs": _as_positive_count,
    "pr_poll": _as_poll_interval,
    "plan": toml.one_of(*PLAN_CHOICES),
    "budget": _as_budget,
    "attempts": _as_positive_count,
    "timeout": toml.as_time_limit,
    "shared": _as_globs,
    "protected": _as_globs,
}
KEYS: Readers = {
    **REPO_KEYS,
    "max_concurrent": toml.as_count,
    "repo": toml.as_optional_text,
    "daily_budget": _as_budget,
    "resources": _as_resources,
    "reserve": toml.as_fraction,
    "handover": _as_context_limit,
    "stall": toml.as_time_limit,
    "settle": toml.as_duration,
    "max_filed": toml.as_count,
    "max_depth": toml.as_count,
    "min_free_disk": toml.as_size,
}
_TABLES: Readers = dict.fromkeys(("agents", "repos", "prices", "notify", "ray"), toml.as_table)
_PRICE_KEYS: Readers = {price_field.name: _as_dollars for price_field in fields(Price)}


def parse(text: str) -> Settings:
    """Read the text of a settings file. Raises BadInput with the cause and the fix."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not valid TOML: {words.one_line(str(error))}", _suggest_toml_fix(text)) from None

    reader = TableReader(text, top_level_keys=KEYS)
    keys = reader.read(document, {**KEYS, **_TABLES})
    keys["notify"] = NotifySettings(**reader.read(keys.get("notify", {}), NOTIFY_KEYS, "notify"))
    keys["ray"] = RaySettings(**reader.read(keys.get("ray", {}), RAY_KEYS, "ray"))
    keys["prices"] = _read_prices(reader, keys.get("prices", {}))
    keys["agents"] = read_agents(reader, keys.get("agents", {}))
    keys["repos"] = _read_repos(reader, keys.get("repos", {}))
    settings = Settings(**keys)
    _check_agent_names(settings)
    return settings


def real_path(path: str, base: str = "") -> str:
    """Resolve a path that the user typed, expanding `~` and symlinks. A relative path starts at `base`."""
    if "\0" in path:
        raise BadInput("a path has a NUL character", "Type it again.")
    return os.path.realpath(os.path.join(base, os.path.expanduser(path)))


def _suggest_toml_fix(text: str) -> str:
    if re.search("(?m)^```", text):
        return "Remove the ``` lines."
    if re.search("[“”‘’]", text):
        return "Type straight quotes in place of curly ones."
    if "\xa0" in text:
        return "Type plain spaces in place of no-break ones."
    return "Text values need double quotes."


def _read_prices(reader: TableReader, tables: Mapping[str, object]) -> dict[str, Price]:
    prices = {}
    for model, table in tables.items():
        path = f'prices."{model}"'
        keys = reader.read(table, _PRICE_KEYS, path)
        fix = "Set them together, in dollars a million tokens."
        prices[model] = toml.convert(keys, Price, f"{path} needs both input and output", fix)
    return prices


def _read_repos(reader: TableReader, tables: Mapping[str, object]) -> dict[str, dict[str, Any]]:
    return {real_path(path): reader.read(table, REPO_KEYS, f'repos."{path}"') for path, table in tables.items()}


def _check_agent_names(settings: Settings) -> None:
    named = [(f"agents.{agent.name}.fallback", name) for agent in settings.agents.values() for name in agent.fallback]
    for level in (settings, *map(settings.for_repo, settings.repos)):
        named += [("escalate", name) for name in level.escalate if name != NOBODY]
        if level.reviewer and level.reviewer != NOBODY:
            named.append(("reviewer", level.reviewer))
    for key, agent_and_model in named:
        name = agent_and_model.partition(":")[0]
        if not settings.find_agent(name):
            raise BadInput(f"{key}: unknown agent {name}", words.suggest(name, settings.agents))
