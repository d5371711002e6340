"""The command-line options for Codex's own sandbox: which folders its commands may use, and which network."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Sequence

from mdfleet.agents import own_sandbox, permissions, user_args
from mdfleet.agents.codex_options import codex_home, config_flags, inline_toml, variable_setting
from mdfleet.agents.protocol import Env, Launch
from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.system import files

_PROFILE = "mdfleet"
# With any of these options Codex sets a permission profile aside.
_OVERRIDING_OPTION = re.compile(
    r"-s.*|--sandbox(=.*)?|--yolo|--dangerously-bypass-approvals-and-sandbox|--approve-for-me"
)
_NETWORK_ACCESS = "sandbox_workspace_write.network_access=true"
# With its proxy on and no domain allowed, Codex lets commands use loopback and nothing else.
_LOOPBACK_ONLY = ("features.network_proxy.enabled=true", "features.network_proxy.allow_local_binding=true")
# Codex kills a command whose request the proxy refuses, even if that is only a check for updates. So this start-up
# script unsets the proxy, which makes such a request fail as it would offline, and then runs the usual start-up file.
_SHELL_START_UP = """\
for name in $(env | grep -i '^[a-z_]*proxy=.*://127.0.0.1:' | cut -d= -f1); do unset "$name"; done
unset name BASH_ENV ZDOTDIR
{restore}
if [ -n "$ZSH_VERSION" ]; then
  if [ -f "${{ZDOTDIR:-$HOME}}/.zshenv" ]; then . "${{ZDOTDIR:-$HOME}}/.zshenv"; fi
elif [ -f "$BASH_ENV" ]; then
  . "$BASH_ENV"
fi
"""


def flags(launch: Launch) -> list[str]:
    """Any command may run in the sandbox, so for Codex `allow` only opens folders and the network."""
    if launch.sandbox == "agent":
        return config_flags(_profile_settings(launch))
    if launch.settings.permissions == "full":
        return ["--sandbox", "danger-full-access"]
    options = ["--sandbox", "workspace-write"]
    for folder in [*permissions.writable_folders(launch), *launch.git_dirs]:
        options += ["--add-dir", str(folder)]
    return options + config_flags(_network_settings(launch))


def require(program: Sequence[str], env: Env) -> None:
    """Raise Unavailable unless the sandbox can start. Codex would spend tokens while each command fails."""
    if not shutil.which(program[0], path=env.get("PATH")):
        return  # A missing program is reported when it is started.
    profile = f"permissions.{_PROFILE}.filesystem={inline_toml({':root': 'read'})}"
    argv = [*program, "sandbox", "-c", profile, "--permission-profile", _PROFILE, "--", "/bin/sh", "-c", ":"]
    error = own_sandbox.probe(argv, env)
    if "--permission-profile" in error:
        raise Unavailable("this version of Codex has no permission profiles for its sandbox", "Update Codex.")
    if error:
        raise Unavailable(f"Codex's sandbox cannot start: {error}", own_sandbox.NEEDS_NAMESPACES)


def refuse_overrides(launch: Launch) -> None:
    """Raise if the user's own options for Codex would replace the sandbox's profile."""
    given = [*launch.settings.command[1:], *launch.settings.args]
    found = [word for word in given if _OVERRIDING_OPTION.fullmatch(word)]
    for setting in user_args.values(launch.settings, "-c", "--config"):
        if re.match(r"\s*(sandbox_mode|default_permissions|approval_policy)\s*=(?!\W*never)", setting):
            found.append(setting)
    if found:
        cause = f'{launch.settings.name} is started with {found[0]}, which would undo `sandbox = "agent"`'
        raise MdfleetError(cause, "Take it out of `args`.")


def _profile_settings(launch: Launch) -> list[str]:
    """Only a permission profile can keep commands from reading a path. In a profile the narrowest path wins.

    While any path is denied, Codex keeps even those commands in the sandbox that one of the user's rules allows.
    """
    filesystem = {":root": "read"}
    for path in [codex_home(launch.env).resolve() / "auth.json", *launch.hidden]:
        filesystem[str(path)] = "deny"
    for folder in own_sandbox.writable_folders(launch):
        filesystem[str(folder)] = "write"
    filesystem[str(launch.scratch.resolve())] = "read"
    profile = {"filesystem": filesystem, "network": {"enabled": True}}
    settings = [f"permissions.{_PROFILE}={inline_toml(profile)}", f'default_permissions="{_PROFILE}"']
    settings += [variable_setting(name, value) for name, value in own_sandbox.cache_variables(launch).items()]
    if permissions.NETWORK in launch.settings.allow:
        return settings
    return settings + _loopback_settings(launch)


def _network_settings(launch: Launch) -> list[str]:
    """By default commands reach only loopback, so that tests can start servers. The user's own setting wins."""
    if permissions.NETWORK in launch.settings.allow:
        return [_NETWORK_ACCESS]
    config = files.read_text(codex_home(launch.env) / "config.toml")
    user_settings = "\n".join([config, *launch.settings.command, *launch.settings.args])
    if re.search(r"^[^#\n]*network_(access|proxy)", user_settings, re.M):
        return []
    return [_NETWORK_ACCESS, *_loopback_settings(launch)]


def _loopback_settings(launch: Launch) -> list[str]:
    script = launch.scratch / ".zshenv"
    start_up_variables = {"BASH_ENV": str(script), "ZDOTDIR": str(script.parent)}
    restore = [f"export {name}={shlex.quote(launch.env[name])}" for name in start_up_variables if name in launch.env]
    files.atomic_write(script, _SHELL_START_UP.format(restore="\n".join(restore)), durable=False)
    variable_settings = [variable_setting(name, value) for name, value in start_up_variables.items()]
    return [*_LOOPBACK_ONLY, *variable_settings]
