"""Builds the environment variables of agents and of the user's commands."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from mdfleet.agents import credentials
from mdfleet.config import settings
from mdfleet.config.agent_settings import Account, AgentSettings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.toml_values import VARIABLE
from mdfleet.errors import MdfleetError
from mdfleet.git.command import REPOSITORY_VARIABLES
from mdfleet.sandbox.secrets import named_variables
from mdfleet.store import forge_use
from mdfleet.system import files

SUPERVISOR_MARK = "MDFLEET_SUPERVISOR"  # Only the supervisor's own git commands have this variable.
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
    r"MDFLEET_(QUEUE|RUN|TASK|PORT|MODEL|EFFORT|STAGE|BRANCH|COMMIT|TOKEN|SUPERVISOR|TRIAL|SEED|STEP)|OLDPWD"
)
_SHORTEST_TOKEN = 16  # A shorter value is a placeholder, which could be part of any other variable by chance.
_parse_settings = lru_cache(1)(settings.parse)


def inheritable() -> dict[str, str]:
    """Return mdfleet's own environment, without the variables that tie it to one repository or run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in REPOSITORY_VARIABLES and not _NEVER_INHERITED.fullmatch(name)
    }


def for_commands(layout: Layout, with_forge_token: bool = False) -> dict[str, str]:
    """Return the environment for `setup`, checks and `after_land`.

    The secrets of `[notify]` are left out. With them, code that an agent wrote could answer the agent's questions.
    So is the forge's token, with which that code could merge its own pull request.
    """
    settings_in_use = _settings_in_use(layout)
    secrets = settings_in_use.notify.variables
    env = {name: value for name, value in inheritable().items() if name not in secrets}
    if with_forge_token:
        return env
    names = forge_use.token_variables(layout, settings_in_use)
    return _without_tokens(env, names, named_variables(settings_in_use.allow))


def forge_token_variables(layout: Layout) -> list[str]:
    """Name the variables that a cluster's node must withhold, as it may have been started from the user's shell."""
    settings_in_use = _settings_in_use(layout)
    names = forge_use.token_variables(layout, settings_in_use) - named_variables(settings_in_use.allow)
    with_copies = for_commands(layout, with_forge_token=True).items() - for_commands(layout).items()
    return sorted({*names, *dict(with_copies)})


def _settings_in_use(layout: Layout) -> settings.Settings:
    return _parse_settings(files.read_text(layout.last_good / SETTINGS))


def _without_tokens(env: Mapping[str, str], names: set[str], allowed: set[str]) -> dict[str, str]:
    """Leave out the named variables, and take their tokens out of all others. What the user has allowed stays."""
    withheld = names - allowed
    tokens = [env[name].strip() for name in withheld if len(env.get(name, "").strip()) >= _SHORTEST_TOKEN]
    kept = {name: value for name, value in env.items() if name not in withheld}
    for name in kept.keys() - allowed:
        for token in tokens:
            kept[name] = kept[name].replace(token, "")
    return kept


def for_account(shell: Mapping[str, str], agent: AgentSettings, account: Account) -> dict[str, str]:
    """Return the shell's variables and those in the settings, with only the credentials meant for this account."""
    # A variable that the account overrides need not be valid in the agent's table.
    shared = {name: value for name, value in agent.env.items() if name not in account.env or _can_expand(value)}
    one_of_several = len(agent.accounts) > 1
    return credentials.combine(shell, expand_variables(shared), expand_variables(account.env), one_of_several)


def for_agent(layout: Layout, agent: AgentSettings, account: Account, defaults: Mapping[str, str]) -> dict[str, str]:
    """Return the environment of an agent's run on one account."""
    shell = {name: value for name, value in for_commands(layout).items() if not _PARENT_AGENT_VARIABLES.fullmatch(name)}
    env = {**defaults, **for_account(shell, agent, account), "MDFLEET_HOME": str(layout.home)}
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


def expand_known_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Like `expand_variables`, but leave out each value that uses a variable that is not set."""
    return expand_variables({name: value for name, value in variables.items() if _can_expand(value)})


def _can_expand(value: str) -> bool:
    names = [match[1] or match[2] for match in VARIABLE.finditer(value)]
    return all(name in os.environ for name in names if name)


def write_launcher(layout: Layout) -> Path:
    """Write a script that runs this mdfleet, and return its path.

    The script has a folder to itself, because mdfleet's own `bin/` on an agent's PATH would hide the project's Python.
    """
    path = layout.launcher
    script = launcher_script(sys.executable)
    if files.read_text(path) != script:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(path, script, mode=0o755)
    return path


def launcher_script(python: str, first_on_path: str = "") -> str:
    folders = [first_on_path, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    python_path = os.pathsep.join(os.path.abspath(folder) for folder in folders if folder)
    return f'#!/bin/sh\nPYTHONPATH={shlex.quote(python_path)} exec {shlex.quote(python)} -P -m mdfleet "$@"\n'
