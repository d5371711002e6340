"""Claiming a task: the moment at which its repository, its ownership and its checks are fixed."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.git.default_target import base_of_pull_request
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository, ref_name
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.ownership import PathLock, start_blockers
from mdfleet.model.record import Claim, Record
from mdfleet.model.states import Move, Phase, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, claim_origin, next_record
from mdfleet.store.attachments import lookup
from mdfleet.store.board import Board, Stale
from mdfleet.store.run_folder import RunFolder, RunInfo
from mdfleet.store.task_file import TaskFile
from mdfleet.system.locks import Lock

_TURN_SECONDS = 10.0  # A queue that keeps its turn for longer has been suspended, and is not waited for.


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
    if not record.claim.ref or record.claim.repo != resolved.repo or _shares_worktree(board, task_file):
        ref = f"refs/mdfleet/{ref_name(task_file.id)}/{os.urandom(3).hex()}"
        if record.claim.ref or not record.follow_up:  # A new follow-up has no work yet, but has a conversation.
            record = replace(next_record.without_work(record), step=record.step, follow_up=record.follow_up)
        record = replace(record, claim=Claim(ref=ref, repo=resolved.repo))
    old = record.claim
    target = resolved.target or old.target or _checked_out_branch(pool_of(board.layout, resolved.repo).repo)
    if record.lands_by_pull_request:
        target = old.target
    elif resolved.land == "pr" and not record.step:
        target = base_of_pull_request(pool_of(board.layout, resolved.repo).repo, target)
    new = replace(old, target=target, owns=resolved.owns, taken=(), wanted=())
    new = replace(new, queue_check=resolved.settings.check, checks=resolved.checks)
    new = replace(new, origin=claim_origin.identity(board.layout))
    if not resolved.owns:
        new = replace(new, taken=tuple(sorted({*old.taken, *old.wanted})))
    if record.attempts.unattended > 0:
        # Until a user acts on the task, checks can be added but not dropped: an agent could have edited them.
        checks = tuple(dict.fromkeys([*old.checks, *new.checks]))
        new = replace(new, queue_check=old.queue_check or new.queue_check, checks=checks)
    else:
        reviewer = task_file.task.reviewer
        if resolved.lane and not reviewer:
            reviewer = resolved.lane.reviewer
        new = replace(new, reviewer=reviewer, test_changes=task_file.task.test_changes)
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
    with _excluding_other_queues(board, task_file, record):
        _make_run_folder(board, task_file.id, record, resolved)
        return board.move(task_file, move, by, why, results, record)


def reinstate(board: Board, task_file: TaskFile, resolved: ResolvedSettings) -> None:
    """Give a task in `doing/` a new run folder, after its queue, its project or `$MDFLEET_HOME` has moved."""
    record = _follow_moved_repository(board.layout, task_file.record, resolved)
    if claim_origin.is_foreign(board, task_file.id, record.claim):
        raise Stale(task_file.id)  # The reconciler asks about it, once its file is no longer being written.
    record = replace(record, claim=replace(record.claim, origin=claim_origin.identity(board.layout)))
    _make_run_folder(board, task_file.id, record, resolved)
    board.note(task_file.id, Verb.REINSTATED, SUPERVISOR, "its run folder was gone", record)


@contextlib.contextmanager
def _excluding_other_queues(board: Board, task_file: TaskFile, record: Record) -> Iterator[None]:
    """Queues take turns to claim declared paths. Raises Stale if another has claimed these since the caller looked."""
    need = PathLock.of(task_file.id, record)
    if not need.patterns:
        yield
        return
    if task_file.state is not State.DOING or need.phase is not Phase.QUEUED:
        need = replace(need, phase=None)
    turn = Lock(board.layout.home / "claims.lock")
    turn.try_acquire(_TURN_SECONDS)
    try:
        declared = [holder for holder in board.other_queues.holders([need.repo]) if holder.patterns]
        if start_blockers(need, declared):
            raise Stale(task_file.id)
        yield
    finally:
        turn.release()


def _shares_worktree(board: Board, task_file: TaskFile) -> bool:
    """Whether the queue that this one was copied from has the same claim, and so the same ref and worktree."""
    claim = task_file.record.claim
    if RunFolder.of(board.layout, task_file.id, claim.ref).path.exists():
        return False
    return claim_origin.working_queue(board, task_file.id, claim) is not None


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


def _make_run_folder(board: Board, task_id: str, record: Record, resolved: ResolvedSettings) -> None:
    planning = resolved.plan and not record.approvals.plan
    folder = RunFolder.of(board.layout, task_id, record.claim.ref)
    former = claim_origin.former_run_folder(board, task_id, record.claim)
    if former and not folder.path.exists():  # It may hold notes and requests that a crash kept from being saved.
        former.clear_endings()
        folder.path.parent.mkdir(parents=True, exist_ok=True)
        former.path.rename(folder.path)
    claim = record.claim
    queue = str(board.layout.root)
    folder.create(RunInfo(task_id, queue, claim.repo, claim.ref, planning, record.is_review, record.is_trial))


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
