"""Takes the commits that people have added to a task's own branch into its work, so that they are checked with it."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.errors import MdfleetError
from mdfleet.landing.gates.protocol import Gate, Hold, ProposedCommit, Reject
from mdfleet.landing.strategies.branch import commit_on_branch
from mdfleet.runs import own_branch, policy, published
from mdfleet.store.run_folder import RunFolder

_LOCK_SECONDS = 3.0  # The run that has just handed the work in may still hold its worktree.


class OwnBranchGate(Gate):
    def inspect(self, proposed: ProposedCommit) -> Reject | Hold | None:
        if proposed.resolved.land != "branch":
            return None
        repo, record, tip = proposed.repo, proposed.record, proposed.parent
        branch = own_branch.name_for(repo, proposed.task_file.id, record, tip)
        head = own_branch.head_of(repo, branch)
        if not head or not own_branch.has_more(repo, record, head, tip) or commit_on_branch(repo, record, head, tip):
            return None

        lock = RunFolder.of(proposed.layout, proposed.task_file.id, record.claim.ref).worktree_lock()
        if not lock.try_acquire(_LOCK_SECONDS):
            return Hold("its worktree is in use")
        try:
            record = replace(record, published=replace(record.published, branch=branch))
            record, conflicts = published.take_in(proposed.layout, record, head)
        finally:
            lock.release()
        if record.published.head != head:
            raise MdfleetError(f"its worktree has work that git cannot save: {record.claim.worktree}", "Tidy it.")
        why = f"{branch} has new commits"
        if conflicts:
            return Reject(policy.send_back(record, why, published.describe(record, conflicts)))
        return Reject(policy.check_again(record, why))
