"""Telling the user of tasks that are done, although a force-push has taken their commits off the remote target."""

from __future__ import annotations

from mdfleet.git.remote import RemoteBranch
from mdfleet.model.states import State
from mdfleet.store import task_ids
from mdfleet.store.audit.messages import TASK_TRAILER
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.system import files

_GROUP = "dropped"
_MOST_FORMER_TIPS = 1000


def tell(board: Board, notices: Notices, branch: RemoteBranch) -> None:
    """Each commit is told of only once, so that a notice which was dismissed stays away after a restart."""
    dropped = _find(board, branch)
    for notice in notices.all():
        if notice.group == _GROUP and notice.name not in dropped and _has_landed_on(board, notice.name, branch):
            notices.clear((_GROUP, notice.name))

    path = board.layout.cache / "dropped.json"
    told = files.read_typed_json(path, dict[str, str]) or {}
    for task_id, commit in dropped.items():
        if told.get(task_id) != commit:
            text = f"{task_id} is done, but a force-push has taken its commit {commit[:10]} off {branch.name}"
            notices.set((_GROUP, task_id), text)
    if told | dropped != told:
        files.write_cache(path, told | dropped)


def _find(board: Board, branch: RemoteBranch) -> dict[str, str]:
    """Map each such task to its commit. Work that was only rebased or reworded is still on the target."""
    repo = branch.repo
    former_tips = repo.git.maybe("rev-list", "--walk-reflogs", f"--max-count={_MOST_FORMER_TIPS}", branch.ref) or ""
    tip = repo.object_id(branch.ref)  # This is read second, so that work which lands meanwhile does not seem lost.
    revisions = "\n".join([*former_tips.split(), f"^{tip}", ""])
    lost_messages = repo.git("rev-list", "--format=%B", "--stdin", stdin=revisions)
    if not lost_messages:
        return {}

    lines = set(lost_messages.splitlines())
    dropped = {}
    for task_id in task_ids.list_ids(board):
        if f"{TASK_TRAILER}: {task_id}" not in lines or not _has_landed_on(board, task_id, branch):
            continue
        record = board.record(task_id)
        commit = record.landing.commit
        is_wanted = record.state is State.DONE and not record.landing.undone_by
        if commit and is_wanted and not repo.contains_work(tip, commit):
            dropped[task_id] = commit
    return dropped


def _has_landed_on(board: Board, task_id: str, branch: RemoteBranch) -> bool:
    landed = board.record(task_id).last_landing
    if landed is None or landed.branch:
        return False
    return (landed.repo, landed.target) == (str(branch.repo.root), branch.name)
