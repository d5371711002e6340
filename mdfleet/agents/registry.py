"""Finds the adapter for a type of agent, among the built-in adapters and those that other packages install."""

from __future__ import annotations

import os
import pkgutil
import shutil

from mdfleet.agents.protocol import Agent
from mdfleet.config import agent_types
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.errors import MdfleetError

_BUILT_IN = {
    "claude": "mdfleet.agents.claude:Claude",
    "codex": "mdfleet.agents.codex:Codex",
    "gemini": "mdfleet.agents.gemini:Gemini",
    "opencode": "mdfleet.agents.opencode:Opencode",
    "agy": "mdfleet.agents.agy:Antigravity",
    "command": "mdfleet.agents.command:PlainCommand",
}


def create_adapter(agent_type: str) -> Agent:
    """Return a new instance of the adapter."""
    try:
        class_path = _BUILT_IN.get(agent_type) or agent_types.installed()[agent_type]
        adapter_class: type[Agent] = pkgutil.resolve_name(class_path)
        return adapter_class()
    except Exception as error:  # Another package's code may raise anything.
        raise MdfleetError(f"the adapter for {agent_type} did not load: {error!r}", "Reinstall its package.") from error


def missing_program(settings: AgentSettings, path: str | None) -> str | None:
    """Return the name of the agent's program if it is not installed."""
    program = settings.command[0] if settings.command else create_adapter(settings.type).program
    if "/" in program and not os.path.isabs(program):
        return None  # A program with a relative path may exist only in the worktree.
    if shutil.which(program, path=path):
        return None
    return program
