"""Keeps the placeholders of Claude Code's own sandbox out of a task's work.

To keep a command from creating a file such as `.bashrc`, the sandbox mounts over an empty, read-only file of that name.
Those files are in the worktree while a command runs, and stay there if the program is killed.
"""

from __future__ import annotations

import os
import stat
from pathlib import Path, PurePath

from mdfleet.agents.protocol import Launch, config_folder
from mdfleet.git.command import Git
from mdfleet.git.worktree import Worktree
from mdfleet.system import files

_PATTERNS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".gitconfig", ".gitmodules", ".ripgreprc"),
    *(".idea", ".vscode", ".mcp.json", ".claude/*"),
)


def find(worktree: Worktree) -> list[str]:
    """List the sandbox's empty, read-only files. An empty file that the agent made is writable, and is not listed."""
    if not worktree.intact:
        return []
    if not (worktree.path / ".claude").is_dir():  # The sandbox always creates this folder.
        return []
    found = []
    for name in worktree.git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        has_such_a_name = any(PurePath(name).match(pattern) for pattern in _PATTERNS)
        if has_such_a_name and _is_empty_and_read_only(worktree.path / name):
            found.append(name)
    return found


def remove(worktree: Worktree) -> None:
    for name in find(worktree):
        (worktree.path / name).unlink()


def ignoring_variables(launch: Launch) -> dict[str, str]:
    """Return the variables with which the run's git ignores the placeholders, besides what the user ignores.

    Inside the sandbox each placeholder is a device, so `git add -A` would fail on it.
    """
    # A placeholder is never a folder, so a real `.vscode/` is not ignored.
    rules = [f"**/{pattern}\n!**/{pattern}/\n" for pattern in _PATTERNS]
    path = launch.scratch / "gitignore"
    path.parent.mkdir(parents=True, exist_ok=True)
    files.atomic_write(path, "".join(rules) + files.read_text(_users_ignore_file(launch)), durable=False)
    count = int(launch.env.get("GIT_CONFIG_COUNT") or 0)
    return {
        f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{count}": str(path),
        "GIT_CONFIG_COUNT": str(count + 1),
    }


def _users_ignore_file(launch: Launch) -> Path:
    configured = Git(launch.worktree).maybe("config", "--path", "core.excludesFile")
    if configured:
        return launch.worktree / configured
    return config_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "git/ignore"


def _is_empty_and_read_only(path: Path) -> bool:
    try:
        status = path.lstat()
    except FileNotFoundError:  # The command has ended meanwhile.
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0 and not status.st_mode & stat.S_IWUSR
