"""One thing that was looked at, and what to do about it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from mdfleet.errors import MdfleetError
from mdfleet.git.command import GitError


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # the fleet runs, but may not do what was meant
    PROBLEM = "problem"  # work cannot start or cannot land


OK, WARNING, PROBLEM = Level


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    fix: str | None = None
    detail: str | None = None  # lines to be shown as they are, such as a command's output

    @classmethod
    def of(cls, error: MdfleetError, level: Level = PROBLEM, about: str = "") -> Finding:
        cause, _, output = error.cause.partition("\n")
        return cls(level, f"{about}: {cause}" if about else cause, error.fix or _advice(error), output or None)


def _advice(error: MdfleetError) -> str:
    """For an error that brings no fix of its own."""
    if isinstance(error, GitError):
        return (
            "Git's own message gives the cause. If it names a filter, install or unlock that program, "
            "until `git worktree add --detach FOLDER` works in the repository."
        )
    return "Correct the file or setting that is named, and run `mdfleet doctor` again."


def shown(path: Path | str) -> str:
    """A path with `~` for the home folder."""
    home = os.path.realpath(Path.home())
    return str("~" / Path(path).relative_to(home)) if home != "/" and Path(path).is_relative_to(home) else str(path)
