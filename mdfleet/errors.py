"""The errors that mdfleet expects. Each has a cause and, where there is one, a fix for the user."""

from __future__ import annotations

import errno
import os
import re

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM, errno.EROFS)


class MdfleetError(Exception):
    """An expected failure. Commands print it as one message and exit with 1."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        if not self.fix:
            return self.cause
        if "\n" in self.cause:
            return f"{self.cause}\n{self.fix}"
        if self.cause.endswith((".", "?")):
            return f"{self.cause} {self.fix}"
        return f"{self.cause}. {self.fix}"


class BadInput(MdfleetError):
    """Something in a task, lane or settings file cannot be understood."""

    def at(self, line: int | None, key: str = "") -> BadInput:
        """Return the same error, with the line and the key that it is about in front."""
        location = ""
        if line:
            location += f"line {line}: "
        if key:
            location += f"{key}: "
        return BadInput(location + self.cause, self.fix)

    def without_line(self) -> BadInput:
        """Return the same error without a line number, for input that came from the command line."""
        return BadInput(re.sub(r"^line \d+: ", "", self.cause), self.fix)


class ProcessKilled(MdfleetError):
    """A helper process was killed from outside, as when memory runs out. This is not a negative result."""


class Unavailable(MdfleetError):
    """A check or measurement cannot be run at the moment. The work is not at fault, and waits."""


class NeedsUnmet(Unavailable):
    """No node of the cluster can run a job until the user changes the job or the cluster."""


def is_transient(error: BaseException) -> bool:
    """Whether the machine is at fault and not the task, so that the step should be tried again."""
    return isinstance(error, ProcessKilled | Unavailable) or is_shortage(error)


def is_shortage(error: BaseException) -> bool:
    """Whether the machine has run out of descriptors, processes, memory or writable disk."""
    # Git's errors have the system's words for these, but no number.
    return is_disk_full(error) or any(os.strerror(number) in str(error) for number in _SHORTAGES)


def is_disk_full(error: BaseException) -> bool:
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return True
    # Git gives the second wording when it cannot write its index.
    return "No space left on device" in str(error) or "Out of diskspace" in str(error)
