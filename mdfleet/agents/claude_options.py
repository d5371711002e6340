"""The permission rules, hooks, effort and shell timeout that Claude Code gets for one run."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Iterable
from typing import Any

from mdfleet.agents import claude_approver, claude_settings, claude_subagent, effort, permissions, user_args
from mdfleet.agents.protocol import Launch

# These tools would take the run out of its worktree, outlive the run, or wait for a user.
_UNWANTED_TOOLS = ("EnterWorktree", "ExitWorktree", "CronCreate", "ScheduleWakeup", "AskUserQuestion")
_NO_OTHER_WORKTREE = "Work in another worktree would not land. Work in this one, alone or with another sub-agent."
_EDIT_TOOLS = "Write|Edit|MultiEdit|NotebookEdit"
_DEFAULT_SHELL_SECONDS = 120  # This is Claude Code's own limit on a command.
# By editing these files, an agent could change its own permissions.
_OWN_SETTINGS = (".claude", ".mcp.json", ".git")
_EFFORT_LEVELS = ("low", "medium", "high", "xhigh", "max")


def hooks(launch: Launch) -> dict[str, Any]:
    """The guard may deny an edit, and the approver answers what Claude Code would ask a user.

    The other hooks keep sub-agents in the run's worktree.
    """
    approver = [sys.executable, "-I", claude_approver.__file__]
    if launch.settings.permissions != "full" or launch.sandbox == "agent":
        approver.append(json.dumps(vars(_approval_policy(launch))))

    def hook(tools: str, command: str) -> list[dict[str, Any]]:
        return [{"matcher": tools, "hooks": [{"type": "command", "command": command}]}]

    subagent = shlex.join([sys.executable, "-I", claude_subagent.__file__])
    return {
        "PreToolUse": [*hook(_EDIT_TOOLS, launch.guard), *hook("Agent|Task", subagent)],
        # A sub-agent's definition can ask for a worktree too. No hook can take that out, so it is refused.
        "WorktreeCreate": hook("", f"echo {shlex.quote(_NO_OTHER_WORKTREE)} >&2; exit 2"),
        "PermissionRequest": hook(f"Bash|{_EDIT_TOOLS}", shlex.join(approver)),
    }


def _approval_policy(launch: Launch) -> claude_approver.ApprovalPolicy:
    in_own_sandbox = launch.sandbox == "agent"
    never = _refused_commands(launch)
    if not in_own_sandbox:
        never = [*permissions.ALWAYS_DENIED, *never]
    return claude_approver.ApprovalPolicy(
        allowed=permissions.allowed_commands(launch),
        never=never,
        file_utilities=list(permissions.FILE_UTILITIES),
        folders=permissions.writable_folders(launch),
        guarded=[*_OWN_SETTINGS, *_refused_names(launch)],
        any_command=in_own_sandbox,
    )


def shell_timeout_variables(launch: Launch) -> dict[str, str]:
    """Set the default timeout, unless the user has set a timeout. Claude Code raises its maximum to match."""
    user_settings = json.dumps(_user_settings(launch))
    for name in ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"):
        if name in launch.env or name in user_settings:
            return {}
    seconds = permissions.shell_timeout(launch, _DEFAULT_SHELL_SECONDS)
    return {"BASH_DEFAULT_TIMEOUT_MS": str(seconds * 1000)}


def effort_flags(launch: Launch) -> list[str]:
    if not launch.effort or user_args.values(launch.settings, "--effort"):
        return []
    return ["--effort", effort.nearest(launch.effort, _EFFORT_LEVELS)]


def _bash_rules(prefixes: Iterable[str]) -> list[str]:
    rules = []
    for prefix in prefixes:
        rules.append(f"Bash({prefix})")
        if not prefix.endswith("*"):
            rules.append(f"Bash({prefix} *)")
    return rules


def permission_flags(launch: Launch) -> list[str]:
    denied = list(_UNWANTED_TOOLS)
    if launch.sandbox == "agent":
        allowed = ["Bash", "Read", *permissions.tool_rules(launch)]
        if permissions.NETWORK in launch.settings.allow:  # These two tools do not run in the sandbox.
            allowed += ["WebFetch", "WebSearch"]
    elif launch.settings.permissions != "full":
        # The utilities get no rules, because Claude Code and the approver allow them only within the run's folders.
        allowed = _bash_rules([*permissions.ALWAYS_ALLOWED, *permissions.project_commands(launch)])
        allowed += permissions.tool_rules(launch)
        denied += _bash_rules(permissions.ALWAYS_DENIED)
    elif os.geteuid() == 0 and not launch.sandbox:  # Claude Code refuses `--dangerously-skip-permissions` for root.
        allowed = ["Bash", "WebFetch", "WebSearch"]
    else:
        return ["--disallowedTools", *denied, "--dangerously-skip-permissions"]
    return ["--allowedTools", *allowed, "--disallowedTools", *denied, "--permission-mode", "acceptEdits"]


def _user_settings(launch: Launch) -> list[dict[str, Any]]:
    return claude_settings.read_all(launch.settings, launch.env, launch.worktree)


def _refusing_rules(launch: Launch, tools: tuple[str, ...]) -> list[str]:
    """Return the text in the parentheses of the user's own `deny` and `ask` rules.

    The approver must enforce these rules, because Claude Code does not apply them all to a command that has a variable.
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
    """Return the commands that the user refuses, such as `git tag` for the rule `Bash(git tag *)`."""
    return [rule.removesuffix(":*").removesuffix(" *") for rule in _refusing_rules(launch, ("Bash",))]


def _refused_names(launch: Launch) -> list[str]:
    """Return the file names that the user refuses, such as `secrets` for the rule `Read(./secrets/**)`."""
    names = []
    for rule in _refusing_rules(launch, ("Read", "Edit", "Write")):
        parts = [part for part in rule.split("/") if part.strip("*.")]
        names.append(parts[-1] if parts else "*")
    return names
