"""The local branch of a task with `land = "branch"`: its name, and whether it has anything that the work lacks."""

from __future__ import annotations

from mdfleet.git import merged
from mdfleet.git.repository import CLAIM_TRAILER, Repository, ref_name
from mdfleet.model.record import Record


def name_for(repo: Repository, task_id: str, record: Record, tip: str) -> str:
    """A task keeps the branch of its earlier round. It never takes a branch that holds other work."""
    claim = record.claim
    for landed in reversed(record.landings):
        if landed.branch and (landed.repo, landed.target) == (claim.repo, claim.target):
            return landed.branch

    usual = usual_name(task_id)
    token = claim.ref.rpartition("/")[2]
    other = f"{usual}-{token}"
    if head_of(repo, other):
        return other
    head = head_of(repo, usual)
    if head is None or repo.is_ancestor(head, tip):
        return usual
    was_made_before_crash = repo.trailers(f"{tip}..{head}", f"{CLAIM_TRAILER}: {token}-")
    if was_made_before_crash:
        return usual
    return other


def usual_name(task_id: str) -> str:
    return f"mdfleet/{ref_name(task_id)}"


def head_of(repo: Repository, branch: str) -> str | None:
    return repo.resolve(f"refs/heads/{branch}")


def has_more(repo: Repository, record: Record, head: str | None, tip: str) -> bool:
    """Whether the branch at `head` has changes that are neither in the task's work nor on the target."""
    if head is None or head == record.published.head:
        return False
    return merged.find(repo, head, tip) is None
