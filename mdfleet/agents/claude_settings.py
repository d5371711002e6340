"""Reads the user's own settings for Claude Code, and gives a run its hooks without replacing any of those."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents import user_args
from mdfleet.agents.protocol import Env, Launch, config_folder
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.system import files

_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def claude_home(env: Env) -> Path:
    return config_folder(env, "CLAUDE_CONFIG_DIR", ".claude")


def read_all(agent: AgentSettings, env: Env, project: Path | None) -> list[dict[str, Any]]:
    """Return the settings from each source. A later one overrides an earlier one."""
    paths = [claude_home(env) / "settings.json"]
    if project:
        paths += [project / ".claude/settings.json", project / ".claude/settings.local.json"]
    managed = [Path(folder, "managed-settings.json") for folder in _MANAGED_FOLDERS]
    return [*map(files.read_json, paths), user_args.json_settings(agent, project), *map(files.read_json, managed)]


def variables(env: Env, sources: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the variables that Claude Code goes by: those in its settings override its environment."""
    combined = dict(env)
    for settings in sources:
        if isinstance(settings.get("env"), dict):
            combined |= {name: str(value) for name, value in settings["env"].items()}
    return combined


def flags(launch: Launch, hooks: Mapping[str, Any], overrides: Mapping[str, Any]) -> list[str]:
    """Return the options that install the hooks and override settings. They must come after the user's `args`.

    Claude Code reads only the last `--settings`, and ignores all of it if one value is invalid. So if the user has that
    option, the hooks come as a plugin.
    """
    if not user_args.values(launch.settings, "--settings"):
        return ["--settings", json.dumps({"disableAllHooks": False, "hooks": hooks, **overrides})]

    plugin = launch.scratch / "mdfleet"
    files.remove(plugin)  # An earlier run may have added to it, or replaced it with a link.
    _write(plugin / ".claude-plugin/plugin.json", {"name": plugin.name})
    _write(plugin / "hooks/hooks.json", {"hooks": hooks})
    options = ["--plugin-dir", str(plugin)]
    if any(settings.get("disableAllHooks") for settings in read_all(launch.settings, launch.env, launch.worktree)):
        overrides = {**overrides, "disableAllHooks": False}
    if overrides:
        copy = launch.scratch / "claude-settings.json"
        _write(copy, _merge(user_args.json_settings(launch.settings, launch.worktree), overrides))
        options += ["--settings", str(copy)]
    return options


def _merge(theirs: Any, ours: Any) -> Any:
    """Merge as Claude Code merges its sources: tables by key, lists by joining them. Any other value is replaced."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merge(theirs.get(key), value) for key, value in ours.items()}
    if isinstance(theirs, list) and isinstance(ours, list):
        return theirs + ours
    return ours


def _write(path: Path, contents: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.atomic_write(path, json.dumps(contents), mode=0o600, durable=False)  # Settings may hold a key.
