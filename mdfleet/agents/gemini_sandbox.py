"""Turns on Gemini CLI's own sandbox for one run, under `sandbox = "agent"`.

On macOS the whole program runs under Seatbelt, with a profile that is written here. On Linux each tool call runs under
bubblewrap. There Gemini CLI's own choice of mounts does not serve: it opens the user's `.git` to any command line that
has `git` in it, leaves the run folder read-only, and under `yolo` always allows the network. No setting changes that,
so a script in front of `bwrap` on PATH replaces the mounts.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from mdfleet.agents import gemini_home, own_sandbox, permissions
from mdfleet.agents.protocol import Env, Launch
from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.system import files

_PROFILE = "mdfleet"
_DOCKER_SOCKET = Path("/var/run/docker.sock")
_SYSTEM_SETTINGS = "/etc/gemini-cli/settings.json"
_BWRAP_OPTIONS = (
    *("--unshare-all", "--new-session", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# Gemini CLI runs `bwrap --args FD -- COMMAND`. Any other caller, such as one of the user's hooks, is passed on.
_BWRAP_SCRIPT = """\
#!/bin/sh
[ "$1 $3" = "--args --" ] || exec {bwrap} "$@"
shift 3
exec {bwrap} {options} -- /bin/sh -c {remove_placeholders} {cwd} "$@"
"""
# Before its first command, Gemini CLI creates these in the folder where it was started, which is $0 here.
_REMOVE_PLACEHOLDERS = """\
for file in "$0/.gitignore" "$0/.geminiignore"; do
  if [ -f "$file" ] && [ ! -s "$file" ] && [ -z "$(git ls-files -- "$file")" ]; then rm -f "$file"; fi
done
if [ -d "$0/.git" ]; then rmdir "$0/.git" 2>/dev/null; fi
exec "$@"
"""


def require(env: Env) -> None:
    """Raise Unavailable unless the sandbox can start. Gemini CLI would spend tokens while each command fails."""
    cause = "Gemini CLI's sandbox cannot start"
    if sys.platform == "darwin":
        error = own_sandbox.probe(["sandbox-exec", "-p", "(version 1) (allow default)", "/bin/sh", "-c", ":"], env)
        fix = "Start mdfleet outside any other sandbox, or set `sandbox = false`."
    elif shutil.which("bwrap", path=env.get("PATH")):
        error = own_sandbox.probe(["bwrap", *_BWRAP_OPTIONS, "--", "/bin/sh", "-c", ":"], env)
        fix = own_sandbox.NEEDS_NAMESPACES
    else:
        error = "bubblewrap (bwrap) is not installed"
        fix = "Install it, as with `sudo apt install bubblewrap`."
    if error:
        raise Unavailable(f"{cause}: {error}", fix)


def configure(launch: Launch, home: Path) -> dict[str, str]:
    """Write the sandbox's files into the run's `home`. Return the variables to start Gemini CLI with."""
    if launch.sandbox is None:
        return {}
    if launch.sandbox == "mdfleet":  # A second sandbox would cut commands off from the run folder.
        gemini_home.set_security(home, "toolSandboxing", False)
        return {"GEMINI_SANDBOX": "false"}
    require(launch.env)
    if sys.platform == "darwin":
        return _configure_seatbelt(launch, home) | own_sandbox.cache_variables(launch)
    return _configure_bubblewrap(launch, home) | own_sandbox.cache_variables(launch)


def _configure_bubblewrap(launch: Launch, home: Path) -> dict[str, str]:
    _refuse_overrides(launch)
    gemini_home.set_security(home, "toolSandboxing", True)
    variables = {"GEMINI_SANDBOX": "false"}  # This is the other kind of sandbox, which is a container.
    writable = own_sandbox.writable_folders(launch)
    temp_folders = own_sandbox.temp_folders(launch)
    if not temp_folders:  # Each command writes a file in $TMPDIR.
        temp_folders = [home / "tmp"]
        temp_folders[0].mkdir()
        writable += temp_folders
    variables["TMPDIR"] = str(temp_folders[0])

    path = launch.env.get("PATH", os.defpath)
    options = [*_BWRAP_OPTIONS, *_mount_options(launch, writable), "--setenv", "PATH", path]
    if permissions.NETWORK in launch.settings.allow:
        options.append("--share-net")
    script = _BWRAP_SCRIPT.format(
        bwrap=shlex.quote(shutil.which("bwrap", path=path) or ""),
        cwd=shlex.quote(str(launch.cwd or launch.worktree)),
        options=shlex.join(options),
        remove_placeholders=shlex.quote(_REMOVE_PLACEHOLDERS),
    )
    (home / "bin").mkdir()
    files.atomic_write(home / "bin/bwrap", script, mode=0o755, durable=False)
    return variables | {"PATH": f"{home / 'bin'}{os.pathsep}{path}"}


def _mount_options(launch: Launch, writable: list[Path]) -> list[str]:
    """A mount inside another comes after it, so the narrowest path wins."""
    logins = gemini_home.login_files(gemini_home.user_folder(launch.env))
    mounts: dict[Path, list[str]] = {}
    for path in [*launch.hidden, *logins, _DOCKER_SOCKET]:
        if path.is_dir():
            mounts[path.resolve()] = ["--tmpfs"]
        elif path.exists():
            mounts[path.resolve()] = ["--ro-bind", os.devnull]
    for folder in writable:
        mounts[folder] = ["--bind", str(folder)]
    mounts[launch.scratch.resolve()] = ["--ro-bind", str(launch.scratch)]  # The script itself is kept there.

    options = []
    for path in sorted(mounts):
        options += [*mounts[path], str(path)]
    for path, mount in mounts.items():
        if mount == ["--tmpfs"]:
            options += ["--remount-ro", str(path)]
    return options


def _refuse_overrides(launch: Launch) -> None:
    """The project's settings and the system's outrank the user's, in a copy of which the sandbox is turned on."""
    project_settings = (launch.cwd or launch.worktree) / ".gemini/settings.json"
    system_settings = Path(launch.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_SETTINGS)
    for path in (project_settings, system_settings):
        if re.search(r'"toolSandboxing"(?!\s*:\s*true)', files.read_text(path)):
            fix = "Take `security.toolSandboxing` out of it, or set `sandbox = true`."
            raise MdfleetError(f"{path} turns Gemini CLI's sandbox off", fix)


def _configure_seatbelt(launch: Launch, home: Path) -> dict[str, str]:
    gemini_home.set_security(home, "toolSandboxing", False)  # Seatbelt cannot be started inside Seatbelt.
    # Under Seatbelt, Gemini CLI looks for its chats and stored keys in this folder instead.
    (home / ".cache").mkdir()
    (home / ".cache/.gemini").symlink_to(home / ".gemini")
    profile = home / f".gemini/sandbox-macos-{_PROFILE}.sb"
    files.atomic_write(profile, _seatbelt_profile(launch, profile), durable=False)
    # If SANDBOX has a value, Gemini CLI takes it that it is in a sandbox already.
    return {"GEMINI_SANDBOX": "sandbox-exec", "SEATBELT_PROFILE": _PROFILE, "SANDBOX": ""}


def _seatbelt_profile(launch: Launch, profile: Path) -> str:
    """The last rule that matches wins. The network stays open, because the program itself is inside."""
    rules = dict.fromkeys(launch.hidden, "deny file-read* file-write*")
    for folder in own_sandbox.writable_folders(launch):
        rules[folder] = "allow file-read* file-write*"
    rules[profile.resolve()] = "deny file-write*"
    lines = [
        "(version 1)",
        "(allow default)",
        "(deny file-write* appleevent-send lsopen job-creation)",  # The last three start programs outside a sandbox.
        '(allow file-write* (subpath "/dev") (subpath (param "TMP_DIR")) (subpath (param "CACHE_DIR")))',
        f"(deny network-outbound (remote unix-socket (path-literal {_quote(_DOCKER_SOCKET.resolve())})))",
    ]
    lines += [f"({rules[path]} (subpath {_quote(path)}))" for path in sorted(rules)]
    return "\n".join(lines) + "\n"


def _quote(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
