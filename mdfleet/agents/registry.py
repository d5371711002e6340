"""The adapter for each type of agent."""

from __future__ import annotations

import os
import pkgutil
import shutil

from mdfleet.agents.protocol import Agent
from mdfleet.config import agent_types
from mdfleet.config.settings import AgentSettings
from mdfleet.errors import MdfleetError

_BUILT_IN = {
    "claude": "mdfleet.agents.claude:Claude",
    "codex": "mdfleet.agents.codex:Codex",
    "gemini": "mdfleet.agents.gemini:Gemini",
    "opencode": "mdfleet.agents.opencode:Opencode",
    "agy": "mdfleet.agents.agy:Antigravity",
    "command": "mdfleet.agents.command:PlainCommand",
}


def adapter(agent_type: str) -> Agent:
    try:
        made: Agent = pkgutil.resolve_name(_BUILT_IN.get(agent_type) or agent_types.installed()[agent_type])()
    except Exception as error:  # another package's code
        raise MdfleetError(f"the adapter for {agent_type} did not load: {error!r}", "Reinstall its package.") from error
    return made


def missing_program(settings: AgentSettings, path: str | None) -> str | None:
    """The agent's program, if it is not installed. One given by a relative path may be in the worktree."""
    program = settings.command[0] if settings.command else adapter(settings.type).program
    in_worktree = "/" in program and not os.path.isabs(program)
    return None if in_worktree or shutil.which(program, path=path) else program
