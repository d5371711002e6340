"""Claiming a task: the moment at which its repository, ownership and checks are fixed."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import Any

from mdfleet import words
from mdfleet.board import actions
from mdfleet.board.attachments import lookup
from mdfleet.board.board import SUPERVISOR, Board
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder, RunInfo
from mdfleet.errors import MdfleetError
from mdfleet.repo.repository import ref_name
from mdfleet.tasks import markdown
from mdfleet.tasks.record import Record
from mdfleet.tasks.states import Move, State
from mdfleet.tasks.terms import Terms


def claim(board: Board, entry: Entry, terms: Terms, move: Move, by: str, why: str, **changes: Any) -> Entry:
    """Move a task into `doing/`. The caller holds the lock, and has seen that its paths are free."""
    if terms.repo is None:
        raise MdfleetError("the queue is not in a git repository", "Set `repo` in mdfleet.toml or in the task.")
    problem = None if move is Move.HAND_IN else lookup.problem(board, entry)
    if problem:
        raise problem
    record = _followed(board, entry.record, terms)
    if not record.ref or record.repo != terms.repo:
        ref = f"refs/mdfleet/{ref_name(entry.id)}/{os.urandom(3).hex()}"
        record = Record(ref=ref, repo=terms.repo, runs=record.runs, depth=record.depth, left=record.left)
        record = replace(record, member=entry.record.member, sponsor=entry.record.sponsor)
        record = replace(record, overruled=entry.record.overruled)
    target = terms.target or record.target or board.pool(terms.repo).repo.current_branch()
    if target is None:
        board.pool(terms.repo).repo.require()
        raise MdfleetError(f"no branch is checked out in {terms.repo}", "Set `target` to the branch to land on.")
    # Until a person acts on the task, checks can be added but not dropped: an agent could have edited them.
    carried = record.unattended > 0
    resumes_landing = move is Move.HAND_IN and record.ready_to_land
    record = replace(
        record,
        target=target,
        claimed=record.claimed if resumes_landing else time.time(),
        owns=terms.owns,
        taken=() if terms.owns else tuple(sorted({*record.taken, *record.wanted})),
        wanted=(),
        queue_check=(carried and record.queue_check) or terms.settings.check,
        checks=tuple(dict.fromkeys([*(record.checks if carried else ()), *terms.checks])),
        awaits=(),
        awaited=(*record.awaited, *record.awaits),
        ready_to_land=False,
        unattended=record.unattended + (not resumes_landing),
    )
    replies = "\n".join(_reply(board, task_id) for task_id in entry.record.awaits)
    _make_folder(board, entry.id, record, terms)
    return board.move(entry, move, by, why, replies, record=record, **changes)


def reinstate(board: Board, entry: Entry, terms: Terms) -> None:
    """Give a task in `doing/` what it lacks after its queue, its project or `$MDFLEET_HOME` has moved."""
    record = _followed(board, entry.record, terms)
    _make_folder(board, entry.id, record, terms)
    board.note(entry.id, "reinstated", SUPERVISOR, "its run folder was gone", record=record)


def _followed(board: Board, record: Record, terms: Terms) -> Record:
    """A repository at another path that has the task's ref is the same one, moved."""
    if record.ref and terms.repo and terms.repo != record.repo and board.pool(terms.repo).repo.resolve(record.ref):
        return replace(record, repo=terms.repo, worktree=None)
    return record


def _make_folder(board: Board, task_id: str, record: Record, terms: Terms) -> None:
    info = RunInfo(task_id, str(board.layout.root), record.repo, record.ref, terms.plan and not record.plan_approved)
    RunFolder.of(board.layout, task_id, record.ref).create(info)


def _reply(board: Board, task_id: str) -> str:
    record = board.record(task_id)
    if record.state is not State.DONE and not board.get(task_id):
        return markdown.section("Message", f"The task that you waited for, {task_id}, was cancelled.")
    landed = f"landed as {record.commit[:10]}" if record.commit else "is done"
    landed += f" and was then undone by {record.undone_by}" if record.undone_by else ""
    return actions.message(f"{task_id}, which {landed}", words.shorten(record.summary, 4000) or "Done.", quoted=True)
