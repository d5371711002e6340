"""How the check of a batch can end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mdfleet.checks.check import Failure
from mdfleet.model.record import TestFindings


@dataclass(frozen=True)
class Passed:
    findings: Mapping[str, TestFindings]  # by commit


@dataclass(frozen=True)
class Failed:
    """The batch has failed once."""

    failure: Failure | None  # None if only the old tests failed


@dataclass(frozen=True)
class FailedTwice:
    """The failure is down to one piece of work, unless the target has it too."""

    failure: Failure
    on_target: Failure | None


@dataclass(frozen=True)
class Uncheckable:
    """No check can be run, with or without the work."""

    why: str


Outcome = Passed | Failed | FailedTwice | Uncheckable
