"""`land = "pr"`: make the next commit of the task's branch, and leave it to be pushed.

Nothing here needs the network. The commit is in the task's record before `pull_requests/sender.py` pushes it, so
neither a crash nor a day offline loses the check.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdfleet.git import merged, shared_branch
from mdfleet.git.remote import remote_branch
from mdfleet.git.repository import Repository
from mdfleet.git.target import Target
from mdfleet.landing.candidate import Candidate
from mdfleet.model.record import Published, PullRequestProgress, Record
from mdfleet.model.states import Move
from mdfleet.model.transition import Transition
from mdfleet.runs import policy


class PullRequestStrategy:
    moves_target = False

    def land(self, target: Target, candidates: Sequence[Candidate], results: Sequence[str]) -> Transition:
        [candidate] = candidates
        record = candidate.task_file.record
        is_first = not record.lands_by_pull_request
        if is_first and not remote_branch(target.repo, target.branch):
            return policy.check_again(record, "`land` has become pr, so the work moves to the remote's branch")
        if is_first:
            record = _with_branch(target.repo, record, candidate)

        commit = candidate.commit
        head = record.published.head
        if head:
            commit = shared_branch.extend(target.repo, head, candidate.commit, candidate.parent, target.branch)
        return _propose(record, commit, results)


def propose_no_change(repo: Repository, record: Record, results: Sequence[str]) -> Transition:
    """For a later round whose work no longer differs from the target. Only a merge finishes a pull request's task."""
    tip = repo.tip(record.claim.target)
    head = record.published.head or record.pull_request.commit
    if merged.find(repo, head, tip):
        return Transition(Move.PROPOSE, "its pull request seems to be merged", record)
    empty = repo.scratch_commit(f"{tip}^{{tree}}", [tip], "Take back the changes")
    return _propose(record, shared_branch.extend(repo, head, empty, tip, record.claim.target), results)


def _with_branch(repo: Repository, record: Record, candidate: Candidate) -> Record:
    """The name ends in the claim's random token, so no earlier task and no colleague's task has the same branch."""
    name, _, token = record.claim.ref.removeprefix("refs/mdfleet/").rpartition("/")
    published = Published(f"mdfleet/{name}-{token}", is_remote=True)
    title = repo.git("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", candidate.commit)
    progress = PullRequestProgress("due", title=title, forked_at=candidate.parent)
    return replace(record, published=published, pull_request=progress)


def _propose(record: Record, commit: str, results: Sequence[str]) -> Transition:
    pull = replace(record.pull_request, commit=commit, work=record.work.commit, results=tuple(results), is_sent=False)
    landing = replace(record.landing, suspect=False)
    why = f"for a pull request from {record.published.branch} into {record.claim.target}"
    return Transition(Move.PROPOSE, why, replace(record, pull_request=pull, landing=landing))
