"""What a landing strategy implements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.model.transition import Transition


@dataclass(frozen=True)
class Landed:
    """The tasks are done."""

    branch: str | None = None  # where the commit is, if not on the target
    warning: str | None = None  # for the user, and for the evidence
    commit: str | None = None  # the commit on `branch` that has the candidate's files, if it is not the candidate's own


class Strategy(Protocol):
    moves_target: bool  # only such a strategy is given more than one candidate at a time

    def land(
        self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]
    ) -> Landed | Transition | None:
        """Land a chain of commits, the last of which has passed the checks with these `results`.

        Returns a Transition to send a single task elsewhere instead, or None if the target has moved meanwhile.
        Raises TargetBusy if the user's checkout is in the way.
        """
