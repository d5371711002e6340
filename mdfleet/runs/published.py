"""Work that has been put on a branch of its own: remembering that, and taking in the commits that people add there.

Call `take_in` whenever the branch is not at `record.published.head`, and have the result checked before the branch is
extended. Then nothing that is on the branch is ever undone by accident.
"""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.git import shared_branch
from mdfleet.git.pools import pool_of
from mdfleet.git.remote import RemoteBranch, remote_branch
from mdfleet.git.repository import Repository
from mdfleet.model.record import Record


def remote_of(repo: Repository, record: Record) -> RemoteBranch | None:
    """The task's branch on the target's remote. None if it is a local branch, or the remote is gone."""
    target = remote_branch(repo, record.claim.target)
    if target is None or not record.published.is_remote:
        return None
    return RemoteBranch(repo, target.remote, record.published.branch)


def current_head(repo: Repository, record: Record) -> str | None:
    """Where the task's branch is now, if it exists. Raises RemoteUnavailable if its remote cannot be asked."""
    if not record.published.branch:
        return None
    if not record.published.is_remote:
        return repo.resolve(f"refs/heads/{record.published.branch}")
    branch = remote_of(repo, record)
    if branch is None:
        return None
    head = branch.fetch()
    target = remote_branch(repo, record.claim.target)
    if target and head and head != record.published.head:
        target.fetch()  # People may have merged in commits of the target that are newer than the tip known here.
    return head


def with_head(repo: Repository, record: Record, head: str, work: str) -> Record:
    """The record after the branch was seen at `head`, where it holds the piece of work `work`."""
    repo.set_ref(_pin(record), work)
    return replace(record, published=replace(record.published, head=head, work=work))


def take_in(layout: Layout, record: Record, head: str) -> tuple[Record, list[str]]:
    """Merge the branch at `head` into the task's work and worktree. Returns the new record, and any conflicted files.

    The caller holds the run folder's lock, and saves the record. If it crashes first, this is safe to repeat.
    """
    pool = pool_of(layout, record.claim.repo)
    repo = pool.repo
    tip = repo.tip(record.claim.target)
    worktree = pool.find(record.claim.ref)
    if worktree and not worktree.slot.base:  # It was evicted, and will be rebuilt from the task's ref.
        worktree = None

    ours = repo.resolve(record.claim.ref) or record.work.commit
    if worktree:
        ours, snapshot = worktree.save(tip)
        if snapshot.stranded or worktree.interrupted_rebase:  # Replacing its files would destroy unsaved work.
            return record, []
    common = record.published.work
    if common and not repo.resolve(common):
        common = ""
    theirs = shared_branch.as_work(repo, head, tip)
    combined = shared_branch.combine(repo, ours, theirs, common)

    repo.set_ref(record.claim.ref, combined.work)
    if worktree:
        worktree.replace_work(combined.work)
    record = replace(record, work=replace(record.work, commit=combined.work))
    return with_head(repo, record, head, theirs), combined.conflicts


def describe(record: Record, conflicts: list[str]) -> str:
    """What the task's agent is told once `take_in` has changed its worktree."""
    text = f"The worktree has the commits that people have added to the branch {record.published.branch}. Keep them."
    if not record.published.head:
        text = f"The worktree has the work that is on the branch {record.published.branch} already. Build on it."
    if conflicts:
        text += f" There are conflicts in {words.listing(conflicts, 30)}. Resolve them, and leave no markers."
    return text


def forget(repo: Repository, record: Record) -> None:
    """Delete the refs that were kept for the branch of a task that is done."""
    if not record.published.branch:
        return
    repo.delete_ref(_pin(record))
    branch = remote_of(repo, record)
    if branch:
        repo.delete_ref(branch.ref)


def _pin(record: Record) -> str:
    """The ref that keeps `record.published.work` from `git gc`."""
    return f"{record.claim.ref}-published"
