"""Failures that mdfleet expects, each told with its cause and its fix."""

from __future__ import annotations

import errno
import re


class MdfleetError(Exception):
    """An expected failure. Commands print it as one message and exit with 1."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        stop = "" if self.cause.endswith((".", "?")) else "."
        gap = "\n" if "\n" in self.cause else f"{stop} "
        return f"{self.cause}{gap}{self.fix}" if self.fix else self.cause


class BadInput(MdfleetError):
    """Something in a task, lane or settings file cannot be understood."""

    def at(self, line: int | None, key: str = "") -> BadInput:
        """The same error, saying where it is."""
        place = (f"line {line}: " if line else "") + (f"{key}: " if key else "")
        return BadInput(place + self.cause, self.fix)

    def without_line(self) -> BadInput:
        """For text that came from a command line, where there is no file to look in."""
        return BadInput(re.sub(r"^line \d+: ", "", self.cause), self.fix)


class Killed(MdfleetError):
    """A helper was ended from outside, as when memory runs out. It gave no answer, not even a no."""


def is_transient(error: BaseException) -> bool:
    """Whether the machine is at fault and not the task, so that the step is to be tried again."""
    return isinstance(error, Killed | Unavailable) or is_disk_full(error)


class Unavailable(MdfleetError):
    """A check or measurement cannot be run now. That says nothing of the work, which waits."""


class Unmet(Unavailable):
    """No node of the cluster can run a job, until a person changes the one or the other."""


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error)
