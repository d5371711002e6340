"""Claiming a task: the moment at which its repository, ownership and checks are fixed."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import Any

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import ref_name
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.model.states import Move, State
from mdfleet.store import actions
from mdfleet.store.attachments import lookup
from mdfleet.store.board import SUPERVISOR, Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder, RunInfo


def claim(
    board: Board, task_file: TaskFile, resolved: ResolvedSettings, move: Move, by: str, why: str, **changes: Any
) -> TaskFile:
    """Move a task into `doing/`. The caller holds the lock, and has seen that its paths are free."""
    if resolved.repo is None:
        raise MdfleetError("the queue is not in a git repository", "Set `repo` in mdfleet.toml or in the task.")
    problem = None if move is Move.HAND_IN else lookup.problem(board, task_file)
    if problem:
        raise problem
    record = _followed(board, task_file.record, resolved)
    if not record.ref or record.repo != resolved.repo:
        ref = f"refs/mdfleet/{ref_name(task_file.id)}/{os.urandom(3).hex()}"
        record = Record(ref=ref, repo=resolved.repo, runs=record.runs, depth=record.depth, left=record.left)
        record = replace(record, member=task_file.record.member, sponsor=task_file.record.sponsor)
        record = replace(record, overruled=task_file.record.overruled)
    target = resolved.target or record.target or pool_of(board.layout, resolved.repo).repo.current_branch()
    if target is None:
        pool_of(board.layout, resolved.repo).repo.require()
        raise MdfleetError(f"no branch is checked out in {resolved.repo}", "Set `target` to the branch to land on.")
    # Until a person acts on the task, checks can be added but not dropped: an agent could have edited them.
    carried = record.unattended > 0
    resumes_landing = move is Move.HAND_IN and record.ready_to_land
    record = replace(
        record,
        target=target,
        claimed=record.claimed if resumes_landing else time.time(),
        owns=resolved.owns,
        taken=() if resolved.owns else tuple(sorted({*record.taken, *record.wanted})),
        wanted=(),
        queue_check=(carried and record.queue_check) or resolved.settings.check,
        checks=tuple(dict.fromkeys([*(record.checks if carried else ()), *resolved.checks])),
        awaits=(),
        awaited=(*record.awaited, *record.awaits),
        ready_to_land=False,
        unattended=record.unattended + (not resumes_landing),
    )
    replies = "\n".join(_reply(board, task_id) for task_id in task_file.record.awaits)
    _make_folder(board, task_file.id, record, resolved)
    return board.move(task_file, move, by, why, replies, record=record, **changes)


def reinstate(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> None:
    """Give a task in `doing/` what it lacks after its queue, its project or `$MDFLEET_HOME` has moved."""
    record = _followed(board, task_file.record, resolved)
    _make_folder(board, task_file.id, record, resolved)
    board.note(task_file.id, "reinstated", SUPERVISOR, "its run folder was gone", record=record)


def _followed(board: Board, record: Record, resolved: ResolvedSettings) -> Record:
    """A repository at another path that has the task's ref is the same one, moved."""
    if (
        record.ref
        and resolved.repo
        and resolved.repo != record.repo
        and pool_of(board.layout, resolved.repo).repo.resolve(record.ref)
    ):
        return replace(record, repo=resolved.repo, worktree=None)
    return record


def _make_folder(board: Board, task_id: str, record: Record, resolved: ResolvedSettings) -> None:
    info = RunInfo(task_id, str(board.layout.root), record.repo, record.ref, resolved.plan and not record.plan_approved)
    RunFolder.of(board.layout, task_id, record.ref).create(info)


def _reply(board: Board, task_id: str) -> str:
    record = board.record(task_id)
    if record.state is not State.DONE and not board.get(task_id):
        return markdown.section("Message", f"The task that you waited for, {task_id}, was cancelled.")
    landed = f"landed as {record.commit[:10]}" if record.commit else "is done"
    landed += f" and was then undone by {record.undone_by}" if record.undone_by else ""
    return actions.message(f"{task_id}, which {landed}", words.shorten(record.summary, 4000) or "Done.", quoted=True)
