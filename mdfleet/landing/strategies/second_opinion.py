"""`reviewer`: take checked work out of the merge queue until another agent has approved it.

The review itself is in `workflows/review/`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.model.states import Move
from mdfleet.model.transition import Transition


class SecondOpinionStrategy:
    moves_target = False

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Transition:
        [candidate] = candidates
        record = candidate.task_file.record
        review = replace(record.review, number=record.review.number + 1, stage="due", results=tuple(results))
        return Transition(Move.SEND_FOR_REVIEW, f"to {candidate.resolved.reviewer}", replace(record, review=review))
