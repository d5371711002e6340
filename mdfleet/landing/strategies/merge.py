"""`land = "merge"`: move the target branch to the commit."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.errors import ProcessKilled
from mdfleet.git.target import Target
from mdfleet.git.watchdog import GitHung
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.strategies.protocol import Landed


class MergeStrategy:
    moves_target = True

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Landed | None:
        top = candidates[-1].commit
        try:
            if target.advance(candidates[0].parent, top):
                return Landed()
        except (GitHung, ProcessKilled) as error:
            if not target.repo.is_ancestor(top, target.tip()):
                raise
            return Landed(warning=f"the work landed, but your `post-merge` hook may not have finished: {error}")
        return None
