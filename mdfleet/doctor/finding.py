"""A finding is one line of the doctor's report, with the fix if something is wrong."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from mdfleet.errors import MdfleetError
from mdfleet.git.command import GitError

_MAX_OF_ONE_KIND = 10


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # The fleet runs, but may not do what the user meant.
    PROBLEM = "problem"  # Work cannot start or cannot land.


OK, WARNING, PROBLEM = Level


@dataclass(frozen=True)
class Finding:
    """The field names are keys of `doctor --json`."""

    level: Level
    message: str
    fix: str | None = None
    detail: str | None = None  # These lines are shown unwrapped, like a command's output.

    @classmethod
    def from_error(cls, error: MdfleetError, level: Level = PROBLEM, about: str = "") -> Finding:
        message, _, output = error.cause.partition("\n")
        if about:
            message = f"{about}: {message}"
        return cls(level, message, error.fix or _default_fix(error), output or None)


def _default_fix(error: MdfleetError) -> str:
    if isinstance(error, GitError):
        return (
            "Git's own message gives the cause. If it names a filter, install or unlock that program, "
            "until `git worktree add --detach FOLDER` works in the repository."
        )
    return "Correct the file or setting that is named, and run `mdfleet doctor` again."


def truncate(warnings: list[Finding], what: str, fix: str) -> list[Finding]:
    """Replace the end of a long list of similar warnings with one that counts them."""
    omitted = len(warnings) - _MAX_OF_ONE_KIND
    if omitted <= 1:
        return warnings
    return [*warnings[:_MAX_OF_ONE_KIND], Finding(WARNING, f"{omitted} more {what}", fix)]


def abbreviate_home(path: Path | str) -> str:
    """Write a path with `~` for the home folder."""
    home = os.path.realpath(Path.home())
    if home == "/" or not Path(path).is_relative_to(home):
        return str(path)
    return str("~" / Path(path).relative_to(home))
