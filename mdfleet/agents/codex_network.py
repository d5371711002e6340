"""What commands in Codex's sandbox can reach. By default that is loopback alone, so that tests can start servers."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path

from mdfleet.agents import permissions
from mdfleet.agents.protocol import Launch
from mdfleet.system import files

_ACCESS = "sandbox_workspace_write.network_access=true"
# With its proxy on and no domain allowed, Codex lets commands use loopback and nothing else.
_LOOPBACK = [_ACCESS, "features.network_proxy.enabled=true", "features.network_proxy.allow_local_binding=true"]
# Codex kills a command whose request the proxy refuses, even a check for updates. So the shell forgets the proxy as it
# starts, and such a request fails as it would offline. Then the shell reads the file that it would have read anyway.
_SHELL_START = """\
for name in $(env | grep -i '^[a-z_]*proxy=.*://127.0.0.1:' | cut -d= -f1); do unset "$name"; done
unset name BASH_ENV ZDOTDIR
{restore}
if [ -n "$ZSH_VERSION" ]; then
  if [ -f "${{ZDOTDIR:-$HOME}}/.zshenv" ]; then . "${{ZDOTDIR:-$HOME}}/.zshenv"; fi
elif [ -f "$BASH_ENV" ]; then
  . "$BASH_ENV"
fi
"""


def settings(launch: Launch, home: Path) -> list[str]:
    """For Codex's `-c` option. None are needed if the user has set up its network, in `home` or in `args`."""
    if permissions.NETWORK in launch.settings.allow:
        return [_ACCESS]
    own = "\n".join([files.read_text(home / "config.toml"), *launch.settings.command, *launch.settings.args])
    if re.search(r"^[^#\n]*network_(access|proxy)", own, re.M):
        return []

    script = launch.scratch / ".zshenv"
    hooks = {"BASH_ENV": str(script), "ZDOTDIR": str(script.parent)}
    restore = [f"export {name}={shlex.quote(launch.env[name])}" for name in hooks if name in launch.env]
    files.atomic_write(script, _SHELL_START.format(restore="\n".join(restore)), durable=False)
    return _LOOPBACK + [variable(name, value) for name, value in hooks.items()]


def variable(name: str, value: str) -> str:
    """The setting that gives commands a variable, whatever the user's own policy filters out."""
    return f"shell_environment_policy.set.{name}={json.dumps(value, ensure_ascii=False)}"
