"""`land = "review"`, `hold` and `test_changes`: show the diff to the user, and land only after their yes."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.git.target import Target
from mdfleet.landing import approval
from mdfleet.landing.candidate import Candidate
from mdfleet.model.transition import Transition


class ReviewStrategy:
    moves_target = False

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Transition:
        [candidate] = candidates
        task_id, record, resolved = candidate.task_file.id, candidate.task_file.record, candidate.resolved
        reasons = approval.reasons_to_hold(record, resolved, candidate.paths)
        return approval.ask_person(target.repo, task_id, record, resolved.land, candidate.commit, results, reasons)
