"""Claiming a task: the moment at which its repository, its ownership and its checks are fixed."""

from __future__ import annotations

import os
import time
from dataclasses import replace

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository, ref_name
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Claim, Record
from mdfleet.model.states import Move, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder, RunInfo
from mdfleet.store.task_file import TaskFile


def claim(board: Board, task_file: TaskFile, resolved: ResolvedSettings, move: Move, by: str, why: str) -> TaskFile:
    """Move a task into `doing/`. The caller holds the board's lock, and has seen that the task's paths are free."""
    return enter(board, task_file, resolved, move, by, why, prepare(board, task_file, resolved, move, by))


def prepare(board: Board, task_file: TaskFile, resolved: ResolvedSettings, move: Move, by: str) -> Record:
    """The first half of `claim`: the record that the task will have."""
    if resolved.repo is None:
        raise MdfleetError("the queue is not in a git repository", "Set `repo` in mdfleet.toml or in the task.")
    if move is not Move.LAND_SAVED_WORK:
        problem = lookup.first_problem(board, task_file)
        if problem:
            raise problem

    record = _follow_moved_repository(board.layout, task_file.record, resolved)
    if not record.claim.ref or record.claim.repo != resolved.repo:
        ref = f"refs/mdfleet/{ref_name(task_file.id)}/{os.urandom(3).hex()}"
        record = replace(actions.without_work(record), claim=Claim(ref=ref, repo=resolved.repo), step=record.step)
    old = record.claim
    target = resolved.target or old.target or _checked_out_branch(pool_of(board.layout, resolved.repo).repo)
    new = replace(old, target=target, owns=resolved.owns, taken=(), wanted=())
    new = replace(new, queue_check=resolved.settings.check, checks=resolved.checks)
    if not resolved.owns:
        new = replace(new, taken=tuple(sorted({*old.taken, *old.wanted})))
    if record.attempts.unattended > 0:
        # Until a user acts on the task, checks can be added but not dropped: an agent could have edited them.
        checks = tuple(dict.fromkeys([*old.checks, *new.checks]))
        new = replace(new, queue_check=old.queue_check or new.queue_check, checks=checks)
    if move is not Move.LAND_SAVED_WORK:
        new = replace(new, person=by if move is Move.CLAIM else None)

    attempts = record.attempts
    if move is Move.START and not attempts.unattended:
        attempts = replace(attempts, excused=0)
    resumes_landing = move is Move.LAND_SAVED_WORK and record.landing.ready
    if not resumes_landing:
        new = replace(new, time=time.time())
        attempts = replace(attempts, unattended=attempts.unattended + 1)

    relations = record.relations
    return replace(
        record,
        claim=new,
        attempts=attempts,
        relations=replace(relations, awaits=(), awaited=(*relations.awaited, *relations.awaits)),
        landing=replace(record.landing, ready=False),
    )


def enter(
    board: Board, task_file: TaskFile, resolved: ResolvedSettings, move: Move, by: str, why: str, record: Record
) -> TaskFile:
    """The second half of `claim`: make the run folder, and move the task with the results that it waited for."""
    results = "\n".join(_result_of(board, task_id) for task_id in task_file.record.relations.awaits)
    _make_run_folder(board.layout, task_file.id, record, resolved)
    return board.move(task_file, move, by, why, results, record)


def reinstate(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> None:
    """Give a task in `doing/` a new run folder, after its queue, its project or `$MDFLEET_HOME` has moved."""
    record = _follow_moved_repository(board.layout, task_file.record, resolved)
    _make_run_folder(board.layout, task_file.id, record, resolved)
    board.note(task_file.id, Verb.REINSTATED, SUPERVISOR, "its run folder was gone", record)


def _checked_out_branch(repo: Repository) -> str:
    branch = repo.current_branch()
    if branch is None:
        repo.require()
        raise MdfleetError(f"no branch is checked out in {repo.root}", "Set `target` to the branch to land on.")
    return branch


def _follow_moved_repository(layout: Layout, record: Record, resolved: ResolvedSettings) -> Record:
    """If the repository has another path but holds the task's ref, the user has moved it, and the claim follows."""
    old = record.claim
    if not old.ref or not resolved.repo or resolved.repo == old.repo:
        return record
    if not pool_of(layout, resolved.repo).repo.resolve(old.ref):
        return record
    return replace(record, claim=replace(old, repo=resolved.repo, worktree=None))


def _make_run_folder(layout: Layout, task_id: str, record: Record, resolved: ResolvedSettings) -> None:
    planning = resolved.plan and not record.approvals.plan
    info = RunInfo(task_id, str(layout.root), record.claim.repo, record.claim.ref, planning)
    RunFolder.of(layout, task_id, record.claim.ref).create(info)


def _result_of(board: Board, task_id: str) -> str:
    """A message that tells how an awaited task ended."""
    record = board.record(task_id)
    if record.state is not State.DONE and not board.get(task_id):
        return markdown.section("Message", f"The task that you waited for, {task_id}, was cancelled.")
    landing = record.landing
    ending = f"landed as {landing.commit[:10]}" if landing.commit else "is done"
    if landing.undone_by:
        ending += f" and was then undone by {landing.undone_by}"
    summary = words.shorten(record.work.summary, 4000) or "Done."
    return actions.message_section(f"{task_id}, which {ending}", summary, quoted=True)
