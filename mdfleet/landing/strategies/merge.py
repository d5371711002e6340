"""`land = "merge"`: move the target branch to the commit."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.errors import ProcessKilled
from mdfleet.git.remote import PushRefused
from mdfleet.git.target import Target, TargetBusy
from mdfleet.git.watchdog import GitHung
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.strategies.protocol import Landed


class MergeStrategy:
    moves_target = True

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Landed | None:
        top = candidates[-1].commit
        works = [candidate.task_file.record.work.commit for candidate in candidates]
        try:
            if target.advance(candidates[0].parent, top):
                target.refusals.forget(works)
                return Landed()
        except PushRefused as error:
            raise TargetBusy(target.refusals.add(works, error)) from error
        except (GitHung, ProcessKilled) as error:
            if not target.repo.is_ancestor(top, target.tip()):
                raise
            return Landed(warning=f"the work landed, but your `post-merge` hook may not have finished: {error}")
        return None
