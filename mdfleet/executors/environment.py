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
# What a coding agent sets for its children, should mdfleet itself have been started from one.
_INHERITED_MARKS = re.compile(
    r"CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SESSION_ID|MESSAGING_.*)|CODEX_(SANDBOX.*|THREAD_ID)|GEMINI_CLI"
)
_OFF_IN_GIT = (
    # An agent's own commits never land, so it need not meet a passphrase prompt, or be tempted to switch signing off.
    "commit.gpgsign",
    # Killed with its agent, this would leave a lock that silently ends all upkeep of the person's repository.
    "maintenance.auto",
    # Together with a split index, this makes recent versions of git write an index that reads as empty.
    "index.skipHash",
)
_OURS = re.compile(r"MDFLEET_(QUEUE|RUN|TASK|PORT|MODEL|STAGE|BRANCH|COMMIT|TOKEN|SUPERVISOR|TRIAL|SEED|STEP)|OLDPWD")


def inheritable() -> dict[str, str]:
    """Our own environment, without what ties it to one repository or run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in REPOSITORY_VARIABLES and not _OURS.fullmatch(name)
    }


def for_commands(layout: Layout) -> dict[str, str]:
    """For `setup`, checks and `after_land`. They run what agents wrote, which must not answer its own questions."""
    secrets = settings.parse(files.read_text(layout.last_good / SETTINGS)).notify.variables  # the settings in use
    return {name: value for name, value in inheritable().items() if name not in secrets}


def for_agent(layout: Layout, named: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """`named` is from the settings, and is the only way in for a billing key."""
    inherited = {
        k: v for k, v in for_commands(layout).items() if k not in BILLING_KEYS and not _INHERITED_MARKS.fullmatch(k)
    }
    env = {**defaults, **inherited, **expand(named), "MDFLEET_HOME": str(layout.home)}
    env["PATH"] = os.pathsep.join([str(launcher(layout).parent), env.get("PATH", os.defpath)])
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for number, key in enumerate(_OFF_IN_GIT, count):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": "false"}
    return env | {"GIT_CONFIG_COUNT": str(count + len(_OFF_IN_GIT))}


def expand(named: Mapping[str, str]) -> dict[str, str]:
    """`$NAME` and `${NAME}` from our own environment, `$$` as a dollar sign, and a leading `~`."""

    def lookup(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name and name not in os.environ:
            raise MdfleetError(f"the settings use ${name}, which is not set", "Export it before `mdfleet run`.")
        return os.environ[name] if name else "$"

    variable = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{(\w+)\})")
    return {name: variable.sub(lookup, os.path.expanduser(value)) for name, value in named.items()}


def launcher(layout: Layout) -> Path:
    """An `mdfleet` alone in its folder: our own `bin/` on the PATH would shadow the project's Python."""
    path = layout.state_dir / "bin" / "mdfleet"
    search = os.pathsep.join(map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))))
    script = f'#!/bin/sh\nPYTHONPATH={shlex.quote(search)} exec {shlex.quote(sys.executable)} -P -m mdfleet "$@"\n'
    if files.read_text(path) != script:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(path, script, mode=0o755)
    return path
