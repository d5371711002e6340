"""The command-line options that set up the variables of Codex's shell, its effort and the pre-edit hook for one run."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomlkit

from mdfleet.agents import effort, user_args
from mdfleet.agents.protocol import Env, Launch, config_folder
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.system import files

_HOOK_SECONDS = 600
_EFFORT_LEVELS = ("low", "medium", "high", "xhigh", "max")  # No model in Codex's own list has `minimal`.
# These are the variables that mdfleet sets. None of them holds a secret.
_OWN_VARIABLES = re.compile(
    r"PATH|PYTHONPATH|NODE_PATH|VIRTUAL_ENV|CARGO_TARGET_DIR|UV_VENV_CLEAR|POETRY_VIRTUALENVS_IN_PROJECT"
    r"|HUSKY|LEFTHOOK|SKIP_INSTALL_SIMPLE_GIT_HOOKS"
    r"|MDFLEET_(HOME|RUN|TASK|PORT|MODEL|EFFORT|STAGE|STEP|TRIAL)|GIT_CONFIG_(KEY_\d+|GLOBAL)|GIT_TRACE2_\w+"
)


def codex_home(env: Env) -> Path:
    return config_folder(env, "CODEX_HOME", ".codex")


def config_flags(settings: Iterable[str]) -> list[str]:
    flags = []
    for setting in settings:
        flags += ["-c", setting]
    return flags


def variable_flags(launch: Launch) -> list[str]:
    """Pass variables on explicitly, because a login shell may reset PATH and the user's settings may filter the rest.

    The values go on the command line, so only mdfleet's own variables and paths into the run's folders are passed.
    """
    settings = []
    for name, value in launch.env.items():
        if _OWN_VARIABLES.fullmatch(name) or (name.isidentifier() and _points_into_run(value, launch)):
            settings.append(variable_setting(name, value))
    return config_flags(settings)


def effort_flags(launch: Launch) -> list[str]:
    if not launch.effort or "model_reasoning_effort" in _config_in_args(launch.settings):
        return []
    return ["-c", f'model_reasoning_effort="{effort.nearest(launch.effort, _EFFORT_LEVELS)}"']


def hook_settings(launch: Launch) -> list[str]:
    """Return the settings that add the pre-edit hook to any hooks in the user's `args`. They must come after those.

    Codex runs a hook only if its digest is on record. The flag that waives this rule would waive it for all hooks.
    """
    handler = {"type": "command", "command": launch.guard, "timeout": _HOOK_SECONDS, "async": False}
    hook = {"matcher": "apply_patch", "hooks": [handler]}
    identity = {"event_name": "pre_tool_use", **hook}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = hashlib.sha256(canonical.encode()).hexdigest()

    theirs = _config_in_args(launch.settings).get("hooks", {})
    earlier = theirs.get("PreToolUse", [])
    trust = {f"/<session-flags>/config.toml:pre_tool_use:{len(earlier)}:0": {"trusted_hash": f"sha256:{digest}"}}
    return [
        f"hooks.PreToolUse={inline_toml([*earlier, hook])}",
        f"hooks.state={inline_toml(theirs.get('state', {}) | trust)}",
        "features.hooks=true",
    ]


def login_address(settings: AgentSettings, env: Env) -> str | None:
    """Return the address, if the user has set one, to which Codex sends its stored login."""
    config = _merge(_parse_toml(files.read_text(codex_home(env) / "config.toml")), _config_in_args(settings))
    name = str(config.get("model_provider", "openai"))
    match config:
        case {"openai_base_url": str(address)} if name == "openai":
            return address
        case {"model_providers": dict(providers)}:
            match providers.get(name):
                case {"base_url": str(address), "requires_openai_auth": True, **rest} if "env_key" not in rest:
                    return address
    return None


def _config_in_args(settings: AgentSettings) -> dict[str, Any]:
    """Return what the user sets with `-c KEY=VALUE`. As in Codex, a value that is not TOML is a string."""
    config: dict[str, Any] = {}
    for setting in user_args.values(settings, "-c", "--config"):
        key, _, value = setting.partition("=")
        config = _merge(config, _parse_toml(setting) or _parse_toml(f"{key}={json.dumps(value)}"))
    return config


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def _merge(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = base | overrides
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value)
    return merged


def inline_toml(value: object) -> str:
    """Inside an array, tomlkit writes every table on one line."""
    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]


def variable_setting(name: str, value: str) -> str:
    """Return the setting that gives commands a variable, whatever the user's own policy filters out."""
    return f"shell_environment_policy.set.{name}={json.dumps(value, ensure_ascii=False)}"


def _points_into_run(value: str, launch: Launch) -> bool:
    """Whether `value` is a list of absolute paths, at least one of which is in a folder of the run."""
    paths = [Path(part) for part in value.split(os.pathsep) if part]
    if not all(path.is_absolute() for path in paths):
        return False
    run_folders = {launch.worktree, *launch.writable}
    return any(path in run_folders or run_folders.intersection(path.parents) for path in paths)
