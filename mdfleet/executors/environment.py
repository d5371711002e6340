"""The environment that agents and commands are given."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from mdfleet.config import settings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.errors import MdfleetError
from mdfleet.git.command import REPOSITORY_VARIABLES
from mdfleet.system import files

SUPERVISOR_MARK = "MDFLEET_SUPERVISOR"  # carried by the supervisor's own git commands, and by nothing else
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
# Coding agents set these for their children. They are dropped in case mdfleet was started from one.
_INHERITED_MARKS = re.compile(
    r"CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SESSION_ID|MESSAGING_.*)|CODEX_(SANDBOX.*|THREAD_ID)|GEMINI_CLI"
)
_OFF_IN_GIT = (
    # An agent's own commits never land. A passphrase prompt would only tempt it to change the user's config.
    "commit.gpgsign",
    # If this were killed along with its agent, its lock would silently stop all maintenance of the repository.
    "maintenance.auto",
    # Together with a split index, this makes recent versions of git write an index that reads as empty.
    "index.skipHash",
)
_OURS = re.compile(r"MDFLEET_(QUEUE|RUN|TASK|PORT|MODEL|STAGE|BRANCH|COMMIT|TOKEN|SUPERVISOR|TRIAL|SEED|STEP)|OLDPWD")


def inheritable() -> dict[str, str]:
    """mdfleet's own environment, without the variables that tie it to one repository or run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in REPOSITORY_VARIABLES and not _OURS.fullmatch(name)
    }


def for_commands(layout: Layout) -> dict[str, str]:
    """For `setup`, checks and `after_land`.

    The secrets of `[notify]` are left out. With them, code that an agent wrote could answer the agent's questions.
    """
    settings_in_use = settings.parse(files.read_text(layout.last_good / SETTINGS))
    secrets = settings_in_use.notify.variables
    return {name: value for name, value in inheritable().items() if name not in secrets}


def for_agent(layout: Layout, named: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """`named` holds the variables that the settings name. A billing key reaches an agent only if it is among them."""
    inherited = {
        name: value
        for name, value in for_commands(layout).items()
        if name not in BILLING_KEYS and not _INHERITED_MARKS.fullmatch(name)
    }
    env = {**defaults, **inherited, **expand(named), "MDFLEET_HOME": str(layout.home)}
    env["PATH"] = os.pathsep.join([str(launcher(layout).parent), env.get("PATH", os.defpath)])
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for number, key in enumerate(_OFF_IN_GIT, count):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": "false"}
    return env | {"GIT_CONFIG_COUNT": str(count + len(_OFF_IN_GIT))}


def expand(named: Mapping[str, str]) -> dict[str, str]:
    """Replace `$NAME`, `${NAME}` and a leading `~` in each value. `$$` stands for a dollar sign."""

    def lookup(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if not name:
            return "$"
        if name not in os.environ:
            raise MdfleetError(f"the settings use ${name}, which is not set", "Export it before `mdfleet run`.")
        return os.environ[name]

    variable = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{(\w+)\})")
    return {name: variable.sub(lookup, os.path.expanduser(value)) for name, value in named.items()}


def launcher(layout: Layout) -> Path:
    """A script that runs this mdfleet, alone in its folder. Putting mdfleet's own `bin/` on an agent's PATH instead
    would shadow the project's Python.
    """
    path = layout.state_dir / "bin" / "mdfleet"
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    search = os.pathsep.join(os.path.abspath(folder) for folder in folders if folder)
    script = f'#!/bin/sh\nPYTHONPATH={shlex.quote(search)} exec {shlex.quote(sys.executable)} -P -m mdfleet "$@"\n'
    if files.read_text(path) != script:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(path, script, mode=0o755)
    return path
