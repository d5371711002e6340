"""The interface through which a worktree's commands are made to read its own code, with or without a sandbox."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol


class Isolation(Protocol):
    """Adapts every command that runs in one worktree. A leak is a way in which a command still reaches the checkout."""

    def variables(self, env: Mapping[str, str], runs_hooks: bool = False) -> dict[str, str]:
        """Return `env` as a command in the worktree gets it."""

    def prepare_command(self, text: str) -> str:
        """Return a user's command as it is to be run."""

    def path_for_command(self, path: Path) -> Path:
        """Return the path at which a command finds a file of the worktree or of git's folder."""

    def leaks(self, commands: list[str]) -> list[str]:
        """Describe how these commands, which have already run, may have read the user's checkout."""
