"""Finishing a task whose pull request has been merged, whatever the task was doing at that moment."""

from __future__ import annotations

from mdfleet.forges.protocol import PullRequest
from mdfleet.git import merged, shared_branch
from mdfleet.git.repository import Repository
from mdfleet.landing.finish import LandedWork, finish_tasks
from mdfleet.model.record import Record
from mdfleet.model.states import Phase
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile


def finish_merged(board: Board, repo: Repository, task_file: TaskFile, pull: PullRequest, commit: str) -> None:
    """`commit` is the last one that the merge put on the target."""
    record = task_file.record
    progress = record.pull_request
    token = record.claim.ref.rpartition("/")[2]
    base = merged.target_before(repo, commit, progress.forked_at, token)

    results = [f"- Pull request: {pull.url}", *progress.results]
    checked = progress.commit
    if not progress.is_sent and not repo.is_ancestor(checked, pull.head):
        checked = record.published.head or checked  # The last round was never pushed.
    results.append(f"- Checked: {checked[:10]} on {record.published.branch}, and not the merge itself")
    if pull.state != "merged":
        results.append(f"- Note: the work was found on the target, while the pull request was still {pull.state}")
    is_complete = _is_idle(board, task_file) and _has_all_work(repo, record, pull.head, commit)
    if not is_complete:
        results.append(f"- Left out: any work of the last round that the merge lacks; it stays on {record.claim.ref}")
    elif pull.head != progress.commit:
        results.append(f"- Note: people changed the branch after that check, up to {pull.head[:10]}")

    paths = [change.path for change in repo.changes(base, commit)]
    landed = LandedWork(task_file, commit, paths, results, base=base, keeps_work=not is_complete)
    finish_tasks(board, [landed])


def _is_idle(board: Board, task_file: TaskFile) -> bool:
    record = task_file.record
    if record.phase in (Phase.RUNNING, Phase.BY_HAND):
        return False
    return not RunFolder.of(board.layout, task_file.id, record.claim.ref).worktree_lock().is_held()


def _has_all_work(repo: Repository, record: Record, head: str, commit: str) -> bool:
    """People may have edited the work on the branch. It is then enough that the merge has the branch."""
    progress = record.pull_request
    work = record.work.commit
    if repo.resolve(work) and merged.has_work(repo, commit, work):
        return True
    was_pushed = progress.work == work and repo.is_ancestor(progress.commit, head)
    return was_pushed and merged.has_work(repo, commit, shared_branch.as_work(repo, head, commit))
