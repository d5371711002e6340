"""Turns on Claude Code's own sandbox for one run, under `sandbox = "agent"`.

That sandbox holds shell commands only. The file tools are held by permission rules and by the pre-edit hook.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.agents import own_sandbox, permissions
from mdfleet.agents.protocol import Env, Launch
from mdfleet.errors import Unavailable
from mdfleet.git import admin_folder
from mdfleet.system import files

# The user's `excludedCommands` would run outside the sandbox. Only a managed setting makes Claude Code ignore them.
FLAGS = ("--managed-settings", json.dumps({"sandbox": {"allowManagedExcludedCommandsOnly": True}}))

_USERS_GIT_ENTRIES = ("HEAD", "index", "refs", "packed-refs", "reftable", "logs", "modules", "shallow")
# The shell runs this before each command. The sandbox sets that variable.
_BACKSTOP = """\
if [ -z "$SANDBOX_RUNTIME" ]; then
    echo "mdfleet runs no command outside the sandbox. If this one is excluded from it, put 'cd . &&' in front." >&2
    exit 126
fi
"""
_PROBE = ("--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", ":")


def require(env: Env) -> None:
    """Raise Unavailable unless the sandbox can start. Claude Code would spend tokens while each command fails."""
    if sys.platform != "linux":
        return
    cause = "Claude Code's sandbox cannot start"
    missing = [program for program in ("bwrap", "socat") if not shutil.which(program, path=env.get("PATH"))]
    if missing:
        fix = "Install bubblewrap and socat, as with `sudo apt install bubblewrap socat`."
        raise Unavailable(f"{cause} without {words.listing(missing)}", fix)

    error = own_sandbox.probe(["bwrap", *_PROBE], env)
    if error:
        raise Unavailable(f"{cause}: {error}", own_sandbox.NEEDS_NAMESPACES)


def settings(launch: Launch) -> dict[str, Any]:
    """Return the settings that put every command in the sandbox, and keep the hidden paths from the file tools."""
    allowed = permissions.allowed_paths(launch.settings.allow, launch.env)
    sockets = [path for path in allowed if not os.path.isdir(path)]
    network: dict[str, Any] = {"allowLocalBinding": True, "allowUnixSockets": sockets}  # Only macOS reads these.
    if permissions.NETWORK in launch.settings.allow:
        network |= {"allowedDomains": ["*"], "allowAllUnixSockets": True}
    filesystem = {
        "disabled": False,
        "allowWrite": [*permissions.writable_folders(launch), *map(str, launch.git_dirs)],
        "denyWrite": [str(path) for path in _read_only(launch)],
        "denyRead": [str(path) for path in launch.hidden],
    }
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "filesystem": filesystem,
        "network": network,
    }
    return {"sandbox": sandbox, "permissions": {"deny": [_read_rule(str(path)) for path in launch.hidden]}}


def backstop_variables(launch: Launch) -> dict[str, str]:
    """Return the variables with which a command refuses to run outside the sandbox.

    An organisation's managed settings win over mdfleet's. They may turn the sandbox off, or let commands be excluded.
    """
    script = _BACKSTOP
    if launch.env.get("CLAUDE_ENV_FILE"):
        script += f". {shlex.quote(launch.env['CLAUDE_ENV_FILE'])}\n"
    path = launch.scratch / "claude-env.sh"
    files.atomic_write(path, script, durable=False)
    return {"CLAUDE_ENV_FILE": str(path), "SANDBOX_RUNTIME": ""}


def _read_only(launch: Launch) -> list[Path]:
    """List what must not change, although it is in a folder that the sandbox leaves writable."""
    admin = launch.git_dirs[0]
    # Claude Code opens the whole git folder of a worktree's repository, except for its config and hooks.
    users_git = [admin.parent.parent / name for name in _USERS_GIT_ENTRIES]
    # Claude Code reads these outside the sandbox, and so does the git that it runs there. They can name programs.
    private_git = admin / admin_folder.PRIVATE
    settings_files = [launch.scratch, private_git / "config", private_git / "hooks"]
    if launch.env.get("GIT_CONFIG_GLOBAL"):
        settings_files.append(Path(launch.env["GIT_CONFIG_GLOBAL"]))
    # The sandbox would put a placeholder in the user's git folder for a missing entry.
    return [*filter(os.path.exists, users_git), *settings_files]


def _read_rule(path: str) -> str:
    """A rule holds a pattern as in .gitignore, and an absolute path in it starts with two slashes."""
    pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", path)
    return f"Read(/{pattern})"
