"""Reads the parts of a task that are not in its file: its log, its agent's notes and its diff."""

from __future__ import annotations

from mdfleet.config.layout import Layout
from mdfleet.git.diff import Diff
from mdfleet.git.pools import pool_of
from mdfleet.model.record import LandedCommit
from mdfleet.model.states import Block, Phase, State
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files

NAMES = ("log", "plan", "knowledge", "diff")


def read(layout: Layout, task_file: TaskFile, part: str) -> str:
    """Return the log or one of the notes. It is empty if the task has none yet."""
    if part == "log":
        return TaskLog(layout, task_file.id).read()
    return _note(layout, task_file, f"{part.upper()}.md")


def _note(layout: Layout, task_file: TaskFile, name: str) -> str:
    """While a task is in `doing/`, its run folder has the newest copy of a note."""
    if task_file.state is State.DOING:
        text = RunFolder.of(layout, task_file.id, task_file.record.claim.ref).read(name)
        if text:
            return text
    return files.read_text(layout.notes / task_file.id / name)


def diff(layout: Layout, task_file: TaskFile) -> Diff | None:
    """Find what the task has landed, or what waits to land, or else the changes in its worktree or its saved commit."""
    record = task_file.record
    claim = record.claim
    landed = record.standing_landing
    if landed and task_file.state is State.DONE:
        return diff_of_landing(layout, landed)
    if not claim.repo:
        return None
    pool = pool_of(layout, claim.repo)
    if waits_to_land(task_file):
        # Later edits in the worktree would not land. Git may have pruned the commit that was checked.
        for commit in (record.question.commit, record.work.commit):
            if commit and pool.repo.resolve(f"{commit}^{{commit}}"):
                return Diff.of_commit(pool.repo, commit)
    if task_file.state is not State.DONE:
        worktree = pool.find(claim.ref)
        if worktree and worktree.slot.base and worktree.intact:
            snapshot = worktree.snapshot(pool.repo.find_tip(claim.target))
            return Diff(pool.repo, snapshot.base, snapshot.tree)
    saved = pool.repo.resolve(claim.ref)
    if not saved:
        return None
    return Diff.of_commit(pool.repo, saved)


def diff_of_landing(layout: Layout, landed: LandedCommit) -> Diff:
    return Diff(pool_of(layout, landed.repo).repo, landed.base or f"{landed.commit}^", landed.commit)


def waits_to_land(task_file: TaskFile) -> bool:
    """Whether the task's work has been handed in, and can land as it is."""
    record = task_file.record
    if task_file.state is State.DONE:
        return False
    if record.question.kind in (Block.REVIEW, Block.LANDING) or record.landing.ready:
        return True
    return record.phase in (Phase.LANDING, Phase.REVIEW, Phase.SUBMITTED)
