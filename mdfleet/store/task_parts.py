"""What there is to read of a task beside its file: its log, its agent's notes and its diff."""

from __future__ import annotations

from mdfleet.git.pools import pool_of
from mdfleet.model.states import State
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files

NAMES = ("log", "plan", "knowledge", "diff")


def read(board: Board, task_file: TaskFile, part: str) -> str:
    """`part` is one of `NAMES`. Empty if the task has none yet."""
    record = task_file.record
    if part == "log":
        return TaskLog(board.layout, task_file.id).read()
    if part == "diff":
        return _diff(board, task_file) if record.claim.repo else ""
    name = f"{part.upper()}.md"
    at_work = (
        RunFolder.of(board.layout, task_file.id, record.claim.ref).read(name) if task_file.state is State.DOING else ""
    )
    return at_work or files.read_text(board.layout.notes / task_file.id / name)


def _diff(board: Board, task_file: TaskFile) -> str:
    record, pool = task_file.record, pool_of(board.layout, task_file.record.claim.repo)
    worktree = None if task_file.state is State.DONE else pool.find(record.claim.ref)
    if worktree and worktree.slot.base and worktree.intact:
        snapshot = worktree.snapshot(pool.repo.resolve(f"refs/heads/{record.claim.target}"))
        return pool.repo.diff(snapshot.base, snapshot.tree)
    commit = record.landing.commit or pool.repo.resolve(record.claim.ref)
    return pool.repo.diff(f"{commit}^", commit) if commit else ""
