"""Removes the files that Claude Code's sandbox leaves in a worktree if the program is killed during a command."""

from __future__ import annotations

import re
import stat
from pathlib import Path

from mdfleet.git.worktree import Worktree

# To keep a command from creating one of these files, the sandbox mounts over an empty, read-only file of that name.
_PLACEHOLDER = re.compile(
    r"(?:^|/)\.(?:bash_profile|bashrc|profile|zprofile|zshrc|gitconfig|gitmodules|ripgreprc|idea|vscode|mcp\.json"
    r"|claude/[^/]+)$"
)


def remove_placeholders(worktree: Worktree) -> None:
    """Delete the sandbox's empty, read-only files. An empty file that the agent made is writable, and stays."""
    if not worktree.intact:
        return
    if not (worktree.path / ".claude").is_dir():  # The sandbox always creates this folder.
        return
    for name in worktree.git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        path = worktree.path / name
        if _PLACEHOLDER.search(name) and _is_empty_and_read_only(path):
            path.unlink()


def _is_empty_and_read_only(path: Path) -> bool:
    status = path.lstat()
    return stat.S_ISREG(status.st_mode) and status.st_size == 0 and not status.st_mode & stat.S_IWUSR
