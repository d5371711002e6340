"""What Claude Code may do in one run: its permission rules, its hooks and the limit on a shell command."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mdfleet.agents import claude_approver, permissions
from mdfleet.agents.protocol import Launch, config_folder
from mdfleet.system import files

# These would take the run out of its worktree, or outlive it.
_UNWANTED_TOOLS = ("EnterWorktree", "ExitWorktree", "CronCreate", "ScheduleWakeup", "AskUserQuestion")
_EDIT_TOOLS = "Write|Edit|MultiEdit|NotebookEdit"
_SHELL_SECONDS = 120  # the program's own limit on a command
# Through these, an agent could change its own permissions.
_OWN_SETTINGS = (".claude", ".mcp.json", ".git")
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def hooks(launch: Launch) -> dict[str, Any]:
    """The guard may deny an edit. The approver answers what the program would ask a person."""
    approver = [sys.executable, "-I", claude_approver.__file__]
    if launch.settings.permissions != "full":
        policy = claude_approver.Policy(
            allowed=permissions.allowed(launch),
            never=[*permissions.NEVER, *_refused_commands(launch)],
            file_utilities=list(permissions.FILE_UTILITIES),
            folders=permissions.folders(launch),
            guarded=[*_OWN_SETTINGS, *_refused_names(launch)],
        )
        approver.append(json.dumps(vars(policy)))

    def hook(tools: str, command: str) -> list[dict[str, Any]]:
        return [{"matcher": tools, "hooks": [{"type": "command", "command": command}]}]

    return {
        "PreToolUse": hook(_EDIT_TOOLS, launch.guard),
        "PermissionRequest": hook(f"Bash|{_EDIT_TOOLS}", shlex.join(approver)),
    }


def shell_limit(launch: Launch) -> dict[str, str]:
    """The longest limit that the model may ask for rises with the default one."""
    own_settings = json.dumps(_user_settings(launch))
    for name in ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"):
        if name in launch.env or name in own_settings:
            return {}
    return {"BASH_DEFAULT_TIMEOUT_MS": str(permissions.shell_seconds(launch, _SHELL_SECONDS) * 1000)}


def _bash_rules(prefixes: Iterable[str]) -> list[str]:
    rules = []
    for prefix in prefixes:
        rules.append(f"Bash({prefix})")
        if not prefix.endswith("*"):
            rules.append(f"Bash({prefix} *)")
    return rules


def permission_flags(launch: Launch) -> list[str]:
    unwanted = ["--disallowedTools", *_UNWANTED_TOOLS]
    if launch.settings.permissions == "full":
        if os.geteuid() != 0:
            return [*unwanted, "--dangerously-skip-permissions"]
        allow = ["Bash", "WebFetch", "WebSearch"]  # that flag is refused for root
    else:
        # The utilities get no rules: the program and the approver allow them only within the run's folders.
        allow = _bash_rules([*permissions.ALWAYS, *permissions.commands(launch)]) + permissions.tool_rules(launch)
        unwanted += _bash_rules(permissions.NEVER)
    return ["--allowedTools", *allow, *unwanted, "--permission-mode", "acceptEdits"]


def _user_settings(launch: Launch) -> list[dict[str, Any]]:
    paths = [
        config_folder(launch.env, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
        launch.worktree / ".claude/settings.json",
        launch.worktree / ".claude/settings.local.json",
        *(Path(folder, "managed-settings.json") for folder in _MANAGED_FOLDERS),
    ]
    return [files.read_json(path) for path in paths]


def _refusing_rules(launch: Launch, tools: tuple[str, ...]) -> list[str]:
    """What is in the brackets of the user's own `deny` and `ask` rules.

    The approver must keep to these, because the program does not apply them all to a command that has a variable.
    """
    rules = []
    for settings in _user_settings(launch):
        for decision in ("deny", "ask"):
            with contextlib.suppress(KeyError, TypeError):
                rules += settings["permissions"][decision]
    contents = []
    for rule in rules:
        tool, _, content = str(rule).partition("(")
        if tool in tools:
            contents.append(content.removesuffix(")") or "*")
    return contents


def _refused_commands(launch: Launch) -> list[str]:
    """`git tag` for `Bash(git tag *)`."""
    return [rule.removesuffix(":*").removesuffix(" *") for rule in _refusing_rules(launch, ("Bash",))]


def _refused_names(launch: Launch) -> list[str]:
    """`secrets` for `Read(./secrets/**)`."""
    names = []
    for rule in _refusing_rules(launch, ("Read", "Edit", "Write")):
        parts = [part for part in rule.split("/") if part.strip("*.")]
        names += parts[-1:] or ["*"]
    return names
