"""`land = "branch"`: leave the commit on a branch of its own, for the user to merge."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.git.repository import ref_name
from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.strategies.protocol import Landed
from mdfleet.model import markdown
from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition


class BranchStrategy:
    moves_target = False

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Landed | Transition:
        [candidate] = candidates
        record = candidate.task_file.record
        branch = f"mdfleet/{ref_name(candidate.task_file.id)}"

        old = target.repo.resolve(f"refs/heads/{branch}")
        if old:  # an earlier task had this id, and its commits must not be lost
            target.repo.set_ref(f"{record.claim.ref}-{old[:8]}", old)
        result = target.repo.git.attempt("branch", "--force", "--no-track", branch, candidate.commit)
        if result.code:
            question = Question(Block.LANDING, f"The branch {branch} could not be made.")
            return Transition.block(record, question, markdown.code(result.err))
        return Landed(branch)
