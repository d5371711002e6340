"""One reason to read a landing."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


class ReasonKind(StrEnum):
    """The values are public, and docs/watching.md explains each."""

    BROKEN_TESTS = "broken_tests"
    CHANGED_TESTS = "changed_tests"
    REVIEWER = "reviewer"
    NO_PROOF = "no_proof"
    DEPENDENCIES = "dependencies"
    DENIALS = "denials"
    RETRIES = "retries"
    SIZE = "size"


# These name the reasons of a landing that has only one line.
LABELS = {
    ReasonKind.BROKEN_TESTS: "the old tests fail",
    ReasonKind.CHANGED_TESTS: "changed tests",
    ReasonKind.REVIEWER: "a reviewer's doubts",
    ReasonKind.NO_PROOF: "no proof",
    ReasonKind.DEPENDENCIES: "new dependencies",
    ReasonKind.DENIALS: "denied tool calls",
    ReasonKind.RETRIES: "retries",
    ReasonKind.SIZE: "size",
}


class Reason(NamedTuple):
    """A landing is ranked by the sum of its reasons' weights."""

    kind: ReasonKind
    weight: float
    text: str
