"""Builds the environment variables of agents and of the user's commands."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from mdfleet.config import settings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.toml_values import VARIABLE
from mdfleet.errors import MdfleetError
from mdfleet.git.command import REPOSITORY_VARIABLES
from mdfleet.system import files

SUPERVISOR_MARK = "MDFLEET_SUPERVISOR"  # Only the supervisor's own git commands have this variable.
# With one of these set, a program bills the key instead of the subscription that its user logged in to.
BILLING_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
)
# Coding agents set these variables for their children. They are dropped in case an agent started mdfleet.
_PARENT_AGENT_VARIABLES = re.compile(
    r"CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SESSION_ID|MESSAGING_.*)|CODEX_(SANDBOX.*|THREAD_ID)|GEMINI_CLI"
)
_DISABLED_GIT_SETTINGS = (
    # An agent's own commits never land. A passphrase prompt would only tempt the agent to change the user's config.
    "commit.gpgsign",
    # If git's maintenance were killed along with the agent, the lock left behind would stop all later maintenance.
    "maintenance.auto",
    # Together with a split index, this setting makes recent versions of git write an index that reads as empty.
    "index.skipHash",
)
_NEVER_INHERITED = re.compile(
    r"MDFLEET_(QUEUE|RUN|TASK|PORT|MODEL|STAGE|BRANCH|COMMIT|TOKEN|SUPERVISOR|TRIAL|SEED|STEP)|OLDPWD"
)


def inheritable() -> dict[str, str]:
    """Return mdfleet's own environment, without the variables that tie it to one repository or run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in REPOSITORY_VARIABLES and not _NEVER_INHERITED.fullmatch(name)
    }


def for_commands(layout: Layout) -> dict[str, str]:
    """Return the environment for `setup`, checks and `after_land`.

    The secrets of `[notify]` are left out. With them, code that an agent wrote could answer the agent's questions.
    """
    settings_in_use = settings.parse(files.read_text(layout.last_good / SETTINGS))
    secrets = settings_in_use.notify.variables
    return {name: value for name, value in inheritable().items() if name not in secrets}


def for_agent(layout: Layout, configured: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """Return an agent's environment. It has a billing key only if the key is among the `configured` variables."""
    inherited = {
        name: value
        for name, value in for_commands(layout).items()
        if name not in BILLING_KEYS and not _PARENT_AGENT_VARIABLES.fullmatch(name)
    }
    env = {**defaults, **inherited, **expand_variables(configured), "MDFLEET_HOME": str(layout.home)}
    env["PATH"] = os.pathsep.join([str(write_launcher(layout).parent), env.get("PATH", os.defpath)])
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for number, key in enumerate(_DISABLED_GIT_SETTINGS, start=count):
        env[f"GIT_CONFIG_KEY_{number}"] = key
        env[f"GIT_CONFIG_VALUE_{number}"] = "false"
    env["GIT_CONFIG_COUNT"] = str(count + len(_DISABLED_GIT_SETTINGS))
    return env


def expand_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Replace `$NAME`, `${NAME}` and a leading `~` in each value. `$$` stands for a dollar sign."""

    def lookup(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if not name:
            return "$"
        if name not in os.environ:
            raise MdfleetError(f"the settings use ${name}, which is not set", "Export it before `mdfleet run`.")
        return os.environ[name]

    return {name: VARIABLE.sub(lookup, os.path.expanduser(value)) for name, value in variables.items()}


def write_launcher(layout: Layout) -> Path:
    """Write a script that runs this mdfleet, and return its path.

    The script has a folder to itself, because mdfleet's own `bin/` on an agent's PATH would hide the project's Python.
    """
    path = layout.state_dir / "bin" / "mdfleet"
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    python_path = os.pathsep.join(os.path.abspath(folder) for folder in folders if folder)
    script = f'#!/bin/sh\nPYTHONPATH={shlex.quote(python_path)} exec {shlex.quote(sys.executable)} -P -m mdfleet "$@"\n'
    if files.read_text(path) != script:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(path, script, mode=0o755)
    return path
