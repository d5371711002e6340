"""The commands and folders that `workspace` permissions allow. Each adapter puts them in its program's terms."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from mdfleet import words
from mdfleet.agents import check_programs
from mdfleet.agents.protocol import Agent, Env, Launch
from mdfleet.errors import MdfleetError

ALWAYS_ALLOWED = ("git", "mdfleet")
# These commands can reach beyond the run's worktree and its private git folder, or put work where it does not land.
ALWAYS_DENIED = ("git push", "git stash", "git config", "git -C", "git worktree", "git update-ref")
NETWORK = "network"  # This entry in `allow` opens a sandbox to the network.
# The arguments of these utilities may name files.
FILE_UTILITIES = (
    *("cd", "ls", "find", "tree", "stat", "file", "du", "readlink", "realpath"),
    *("cat", "head", "tail", "nl", "wc", "grep", "rg", "diff", "cmp", "od", "sha256sum"),
    *("sed", "awk", "sort", "uniq", "cut", "paste", "comm", "jq", "tee"),
    *("mkdir", "rmdir", "touch", "cp", "mv", "rm", "ln", "chmod"),
    # `xargs` alone would run any program.
    *("xargs cat", "xargs grep", "xargs sed", "xargs wc"),
    *("xargs -0 cat", "xargs -0 grep", "xargs -0 sed", "xargs -0 wc"),
)
UTILITIES = (
    *FILE_UTILITIES,
    *("echo", "printf", "tr", "seq", "basename", "dirname", "pwd", "which", "date", "sleep", "test", "true", "export"),
)
_TOOL_RULE = re.compile(r"(?:[A-Z]|mcp__)[\w-]+(?:\(.*\))?")
_RELATIVE_PATH = re.compile(r"\.?\w[\w.-]*/")
_MAX_TIMEOUT_SECONDS = 2_000_000  # JavaScript fires a longer timer at once.
_MAX_COMMANDS_IN_PROMPT = 30


def project_commands(launch: Launch) -> list[str]:
    """Return the command prefixes from the checks and `allow`. `folder/*` stands for any program in that folder."""
    listed = []
    for entry in launch.settings.allow:
        if entry != NETWORK and not _TOOL_RULE.fullmatch(entry) and not _is_folder(entry, launch.env):
            listed += [entry, _expand_home(entry, launch.env)]
    prefixes = _split_into_prefixes([*launch.commands, *listed])
    for check in launch.commands:
        prefixes += check_programs.prefixes(check)
    prefixes += [f"./{prefix}" for prefix in prefixes if _RELATIVE_PATH.match(prefix)]
    return [prefix for prefix in dict.fromkeys(prefixes) if prefix not in ALWAYS_ALLOWED]


def allowed_commands(launch: Launch) -> list[str]:
    """Return the prefixes of all the commands that a run may use."""
    return list(dict.fromkeys([*ALWAYS_ALLOWED, *UTILITIES, *project_commands(launch)]))


def tool_rules(launch: Launch) -> list[str]:
    """Return the entries of `allow` that are rules in Claude Code's own syntax, like `WebFetch`."""
    return [entry for entry in launch.settings.allow if _TOOL_RULE.fullmatch(entry)]


def writable_folders(launch: Launch) -> list[str]:
    """Return the folders that a run may write in."""
    listed = [path for path in allowed_paths(launch.settings.allow, launch.env) if os.path.isdir(path)]
    return [str(launch.worktree), str(launch.run_folder), *map(str, launch.writable), *listed]


def allowed_paths(allow: Iterable[str], env: Env) -> list[str]:
    """Return the folders and sockets in `allow`. A missing folder is made, because programs skip or refuse it."""
    paths = [_expand_home(entry, env) for entry in allow if _is_folder(entry, env)]
    for path in paths:
        try:
            if not os.path.exists(path):
                os.makedirs(path, exist_ok=True)
        except OSError as error:
            raise MdfleetError(
                f"the folder {path} could not be made: {error.strerror}", "Make it, or take it out of `allow`."
            ) from error
    return paths


def shell_timeout(launch: Launch, default: int) -> int:
    """Return the seconds that a shell command may take: as many as a check, and at least the program's `default`."""
    return int(min(max(launch.check_timeout, default), _MAX_TIMEOUT_SECONDS))


def describe(launch: Launch, agent: Agent) -> str:
    """Return the prompt's sentence on which commands are allowed. It is empty if the adapter has no `confinement`."""
    if agent.confinement is None:
        return ""
    if launch.settings.permissions == "full" and launch.sandbox != "agent":
        return "You may run any command."
    if agent.confinement == "sandbox" or launch.sandbox == "agent":
        if NETWORK in launch.settings.allow:
            return "You may run any command, in a sandbox."
        return "You may run any command, in a sandbox whose only network is loopback."
    return f"You may run file and text utilities, and commands that start with {_list_commands(launch)}."


def _list_commands(launch: Launch) -> str:
    """List the allowed prefixes, except for the utilities and those that another prefix covers."""
    allowed = allowed_commands(launch)
    named = list(ALWAYS_ALLOWED)
    for prefix in project_commands(launch):
        covered = any(_covers(other, prefix) for other in allowed)
        if not covered and prefix not in UTILITIES:
            named.append(prefix)
    return words.listing([f"`{prefix}`" for prefix in named], _MAX_COMMANDS_IN_PROMPT)


def _covers(wider: str, prefix: str) -> bool:
    """Whether naming `wider` makes it needless to name `prefix`."""
    if wider.endswith("/*") and wider != prefix and prefix.startswith(wider[:-1]):
        return True
    return prefix.startswith(f"{wider} ") or prefix == f"./{wider}"


def _split_into_prefixes(command_lines: Iterable[str]) -> list[str]:
    """Split compound commands into their parts, because the programs judge each part on its own."""
    prefixes = []
    for line in command_lines:
        for part in re.split(r"&&|\|\||[;|\n]", line):
            # A rule cannot hold parentheses, so the prefix ends before the first word that has one.
            prefix = re.sub(r"\S*[()].*", "", part.strip(" ()"))
            if not prefix.endswith("/*"):
                prefix = prefix.removesuffix("*").strip()
            if prefix:
                prefixes.append(prefix)
    return prefixes


def _is_folder(entry: str, env: Env) -> bool:
    """Whether an entry of `allow` names a folder to write in, rather than a program by its full path."""
    path = _expand_home(entry, env)
    if not os.path.isabs(path) or path.endswith("*"):
        return False
    program = path.split()[0]
    return os.path.isdir(path) or not (os.path.isfile(path) or os.path.isfile(program))


def _expand_home(entry: str, env: Env) -> str:
    """Expand `~` with the run's HOME, because an account may give its agent a home folder of its own."""
    if entry.startswith("~/") and env.get("HOME"):
        return env["HOME"] + entry[1:]
    return os.path.expanduser(entry)
