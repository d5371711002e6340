"""What Claude Code's own sandbox leaves in a worktree when the program is killed during a command."""

from __future__ import annotations

import re
import stat

from mdfleet.git.worktree import Worktree

# To keep a command from making one of these, the sandbox mounts over an empty, read-only file of that name.
_PLACEHOLDER = re.compile(
    r"(?:^|/)\.(?:bash_profile|bashrc|profile|zprofile|zshrc|gitconfig|gitmodules|ripgreprc|idea|vscode|mcp\.json"
    r"|claude/[^/]+)$"
)


def remove_placeholders(worktree: Worktree) -> None:
    """An empty file that the agent made is writable, and stays."""
    if not (worktree.intact and (worktree.path / ".claude").is_dir()):  # the sandbox always makes that folder
        return
    for name in worktree.git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        if _PLACEHOLDER.search(name):
            path = worktree.path / name
            status = path.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_size == 0 and not status.st_mode & stat.S_IWUSR:
                path.unlink()
