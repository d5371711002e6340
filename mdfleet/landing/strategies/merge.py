"""`land = "merge"`: move the target branch to the commit."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.strategies.protocol import Landed


class MergeStrategy:
    moves_target = True

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Landed | None:
        if target.advance(candidates[0].parent, candidates[-1].commit):
            return Landed()
        return None
