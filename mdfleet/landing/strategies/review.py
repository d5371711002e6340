"""`land = "review"`: show the diff to the user, and merge only after their yes."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.git.target import Target
from mdfleet.landing import evidence
from mdfleet.landing.candidate import Candidate
from mdfleet.model import markdown
from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition

_LONGEST_DIFF = 30_000
_LONGEST_STAT = 4000


class ReviewStrategy:
    moves_target = False

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Transition:
        [candidate] = candidates
        record = candidate.task_file.record
        diff = target.repo.diff(candidate.parent, candidate.commit)
        stat = target.repo.diff(candidate.parent, candidate.commit, "--stat")
        details = [
            markdown.quote(record.work.summary),
            "\n".join([*results, *evidence.effort(record)]),
            markdown.code(stat[-_LONGEST_STAT:]),
            markdown.code(diff[:_LONGEST_DIFF], "diff"),
        ]
        if len(diff) > _LONGEST_DIFF:
            details.append(f"The diff is cut short. See all of it with `mdfleet task {candidate.task_file.id} diff`.")
        text = f"Land this on {target.branch}? {words.one_line(record.work.summary, 300)}"
        return Transition.block(record, Question(Block.REVIEW, text, options=("yes",)), *details)
