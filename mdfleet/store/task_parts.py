"""Reads the parts of a task that are not in its file: its log, its agent's notes and its diff."""

from __future__ import annotations

from mdfleet.config.layout import Layout
from mdfleet.git.pools import pool_of
from mdfleet.model.states import State
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files

NAMES = ("log", "plan", "knowledge", "diff")


def read(layout: Layout, task_file: TaskFile, part: str) -> str:
    """Return one of the parts in `NAMES`. It is empty if the task has none yet."""
    if part == "log":
        return TaskLog(layout, task_file.id).read()
    if part == "diff":
        return _diff(layout, task_file)
    return _note(layout, task_file, f"{part.upper()}.md")


def _note(layout: Layout, task_file: TaskFile, name: str) -> str:
    """While a task is in `doing/`, its run folder has the newest copy of a note."""
    if task_file.state is State.DOING:
        text = RunFolder.of(layout, task_file.id, task_file.record.claim.ref).read(name)
        if text:
            return text
    return files.read_text(layout.notes / task_file.id / name)


def _diff(layout: Layout, task_file: TaskFile) -> str:
    """Return the changes in the task's worktree or, if it has none, in its landed or saved commit."""
    claim = task_file.record.claim
    landed = task_file.record.last_landing
    if landed and task_file.state is State.DONE:
        return pool_of(layout, landed.repo).repo.diff(landed.base or f"{landed.commit}^", landed.commit)
    if not claim.repo:
        return ""
    pool = pool_of(layout, claim.repo)
    if task_file.state is not State.DONE:
        worktree = pool.find(claim.ref)
        if worktree and worktree.slot.base and worktree.intact:
            snapshot = worktree.snapshot(pool.repo.find_tip(claim.target))
            return pool.repo.diff(snapshot.base, snapshot.tree)
    commit = pool.repo.resolve(claim.ref)
    if not commit:
        return ""
    return pool.repo.diff(f"{commit}^", commit)
