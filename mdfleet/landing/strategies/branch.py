"""`land = "branch"`: leave the commit on a branch of its own, for the user to merge. That branch only ever grows."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.git import shared_branch
from mdfleet.git.repository import Repository
from mdfleet.git.target import Target
from mdfleet.landing import commit_message
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.strategies.protocol import Landed
from mdfleet.model import markdown
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition
from mdfleet.runs import own_branch


class BranchStrategy:
    moves_target = False

    def land(
        self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]
    ) -> Landed | Transition | None:
        [candidate] = candidates
        repo, record, tip = target.repo, candidate.task_file.record, candidate.parent
        branch = own_branch.name_for(repo, candidate.task_file.id, record, tip)
        head = own_branch.head_of(repo, branch)
        if head is None:
            return _create(repo, branch, candidate)

        made_before_crash = commit_on_branch(repo, record, head, tip)
        if made_before_crash:
            return Landed(branch, commit=made_before_crash)
        if own_branch.has_more(repo, record, head, tip):
            return None  # Someone has committed during the check. `OwnBranchGate` takes that in.
        commit = candidate.commit
        if not repo.is_ancestor(head, tip):
            commit = shared_branch.extend(repo, head, candidate.commit, tip, target.branch)
        if commit == head or target.other(branch).advance(head, commit):
            return Landed(branch, commit=commit)
        return None


def commit_on_branch(repo: Repository, record: Record, head: str, tip: str) -> str | None:
    """The commit that was made of this very hand-in, if the branch at `head` has one."""
    trailer = commit_message.claim_trailer(record)
    return repo.trailers(f"{tip}..{head}", trailer).get(trailer)


def _create(repo: Repository, branch: str, candidate: Candidate) -> Landed | Transition:
    task_file = candidate.task_file
    result = repo.git.attempt("branch", "--no-track", branch, candidate.commit)
    if result.code:
        question = Question(Block.LANDING, f"The branch {branch} could not be made.")
        return Transition.block(task_file.record, question, markdown.code(result.err))
    usual = own_branch.usual_name(task_file.id)
    if branch != usual and own_branch.head_of(repo, usual):
        return Landed(branch, warning=f"{usual} holds other work, so {task_file.id} is on {branch}")
    return Landed(branch)
