"""What `workspace` permissions mean, in terms that several programs share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from mdfleet.agents import check_programs
from mdfleet.agents.protocol import Agent, Launch
from mdfleet.errors import MdfleetError

ALWAYS = ("git", "mdfleet")
# The stash and the config are shared by all worktrees; the options would reach beyond this one.
NEVER = ("git push", "git stash", "git config", "git -C", "git worktree", "git update-ref")
NETWORK = "network"  # the entry of `allow` that opens a sandbox to the network
# Utilities whose arguments may name files.
FILE_UTILITIES = (
    *("cd", "ls", "find", "tree", "stat", "file", "du", "readlink", "realpath"),
    *("cat", "head", "tail", "nl", "wc", "grep", "rg", "diff", "cmp", "od", "sha256sum"),
    *("sed", "awk", "sort", "uniq", "cut", "paste", "comm", "jq", "tee"),
    *("mkdir", "rmdir", "touch", "cp", "mv", "rm", "ln", "chmod"),
    # `xargs` alone would run any program.
    *(f"{xargs} {utility}" for xargs in ("xargs", "xargs -0") for utility in ("cat", "grep", "sed", "wc")),
)
UTILITIES = (
    *FILE_UTILITIES,
    *("echo", "printf", "tr", "seq", "basename", "dirname", "pwd", "which", "date", "sleep", "test", "true", "export"),
)
_TOOL_RULE = re.compile(r"(?:[A-Z]|mcp__)[\w-]+(?:\(.*\))?")
_LONGEST_TIMER = 2_000_000  # seconds; JavaScript fires a longer timer at once
_MOST_NAMED = 30


def commands(launch: Launch) -> list[str]:
    """Prefixes of the project's own commands, from its checks and `allow`. `folder/*` is any program in that folder."""
    listed = []
    for entry in launch.settings.allow:
        if entry != NETWORK and not _TOOL_RULE.fullmatch(entry) and not _is_folder(entry, launch):
            listed += [entry, _expand_home(entry, launch)]
    prefixes = _prefixes([*launch.commands, *listed])
    for check in launch.commands:
        prefixes += check_programs.prefixes(check)
    prefixes += [f"./{prefix}" for prefix in prefixes if re.match(r"\.?\w[\w.-]*/", prefix)]
    return [prefix for prefix in dict.fromkeys(prefixes) if prefix not in ALWAYS]


def allowed(launch: Launch) -> list[str]:
    """Prefixes of all the commands that a run may use."""
    return list(dict.fromkeys([*ALWAYS, *UTILITIES, *commands(launch)]))


def tool_rules(launch: Launch) -> list[str]:
    """The entries of `allow` that are rules in Claude Code's own syntax, like `WebFetch`."""
    return list(filter(_TOOL_RULE.fullmatch, launch.settings.allow))


def folders(launch: Launch) -> list[str]:
    """The folders that a run may write in. Missing ones are made, because the programs skip or refuse those."""
    listed = [_expand_home(entry, launch) for entry in launch.settings.allow if _is_folder(entry, launch)]
    extra = [*map(str, launch.writable), *listed]
    for folder in extra:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise MdfleetError(
                f"the folder {folder} could not be made: {error.strerror}", "Make it, or take it out of `allow`."
            ) from error
    return [str(launch.worktree), str(launch.run_folder), *extra]


def shell_seconds(launch: Launch, default: int) -> int:
    """How long a shell command may take: as long as a check, and no less than the program's own `default`."""
    return int(min(max(launch.check_timeout, default), _LONGEST_TIMER))


def describe(launch: Launch, agent: Agent) -> str:
    """A sentence for the prompt on which commands are allowed. Empty if the adapter does not say."""
    if agent.confinement is None:
        return ""
    if launch.settings.permissions == "full":
        return "You may run any command."
    if agent.confinement == "sandbox":
        if NETWORK in launch.settings.allow:
            return "You may run any command, in a sandbox."
        return "You may run any command, in a sandbox whose only network is loopback."
    everything = allowed(launch)
    named = list(ALWAYS)
    for prefix in commands(launch):
        covered = any(_covers(other, prefix) for other in everything)
        if not covered and prefix not in UTILITIES:
            named.append(prefix)
    listing = ", ".join(f"`{prefix}`" for prefix in named[:_MOST_NAMED])
    if len(named) > _MOST_NAMED:
        listing += f" and {len(named) - _MOST_NAMED} more"
    return f"You may run file and text utilities, and commands that start with {listing}."


def patched(patch: str) -> list[str]:
    """The paths that a patch in OpenAI's `apply_patch` format adds, changes, deletes or moves a file to."""
    headers = re.findall(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$", patch, re.M)
    return [path.strip() for path in headers]


def _covers(wider: str, prefix: str) -> bool:
    """Whether naming `wider` makes it needless to name `prefix`."""
    if wider.endswith("/*") and wider != prefix and prefix.startswith(wider[:-1]):
        return True
    return prefix.startswith(f"{wider} ") or prefix == f"./{wider}"


def _prefixes(command_lines: Iterable[str]) -> list[str]:
    """The programs judge each part of a compound command alone, so it is split likewise."""
    prefixes = []
    for line in command_lines:
        for part in re.split(r"&&|\|\||[;|\n]", line):
            # A rule cannot hold brackets, so a command that has them is allowed up to the last word before.
            prefix = re.sub(r"\S*[()].*", "", part.strip(" ()"))
            if not prefix.endswith("/*"):
                prefix = prefix.removesuffix("*").strip()
            if prefix:
                prefixes.append(prefix)
    return prefixes


def _is_folder(entry: str, launch: Launch) -> bool:
    """Whether an entry of `allow` names a folder to write in, rather than a program by its full path."""
    path = _expand_home(entry, launch)
    if not os.path.isabs(path) or path.endswith("*"):
        return False
    program = path.split()[0]
    return os.path.isdir(path) or not (os.path.isfile(path) or os.path.isfile(program))


def _expand_home(entry: str, launch: Launch) -> str:
    """An account may give its agent a home folder of its own."""
    if entry.startswith("~/") and launch.env.get("HOME"):
        return launch.env["HOME"] + entry[1:]
    return os.path.expanduser(entry)
