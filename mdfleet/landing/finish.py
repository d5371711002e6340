"""After work has landed: free its worktree, write its evidence and move its task to `done/`."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.landing import evidence, trouble
from mdfleet.landing.strategies.pull_request import propose_no_change
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Record
from mdfleet.model.states import Move, State
from mdfleet.runs import published
from mdfleet.store import actions, landing_marks, reverts
from mdfleet.store.board import Board, Stale
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_RELEASES_AT_ONCE = 8
_DELETED_TOO_LATE = "- Note: this file was deleted while its work was landing, too late to stop that"


@dataclass(frozen=True)
class LandedWork:
    task_file: TaskFile
    commit: str | None  # None if the work changed no file
    paths: Sequence[str]
    results: Sequence[str]  # lines of evidence
    branch: str | None = None  # where the commit is, if not on the target
    base: str | None = None  # the target before a pull request's merge
    keeps_work: bool = False  # the task has more work than has landed, which the cleanup saves on its ref


def finish_tasks(board: Board, landed: Sequence[LandedWork]) -> None:
    unmerged = [work for work in landed if work.task_file.record.pull_request.may_exist and not work.base]
    for work in unmerged:
        _return_to_pull_request(board, work)
    landed = [work for work in landed if work not in unmerged]

    # Worktrees are freed first, so that a task which waits for one of these can reuse its worktree.
    with ThreadPoolExecutor(_RELEASES_AT_ONCE, thread_name_prefix="release") as threads:
        list(threads.map(lambda work: _release_worktree(board.layout, work), landed))
    # The lock is taken once. Queueing for it behind every run, task by task, would let work pile up.
    with board.locked():
        for work in landed:
            _move_to_done(board, work)


def finish_found(board: Board, task_file: TaskFile, commit: str) -> None:
    """Finish a task whose commit was found on the target, where it landed before a crash or an error."""
    claim = task_file.record.claim
    results = [evidence.check_passed(check) for check in [claim.queue_check, *claim.checks] if check]
    if task_file.record.landing.checked:
        results.append("- Warning: the result was not checked: mdfleet was stopped")
    try:
        changes = pool_of(board.layout, claim.repo).repo.changes(f"{commit}^", commit)
        finish_tasks(board, [LandedWork(task_file, commit, [change.path for change in changes], results)])
    except Exception as error:
        if not trouble.is_one_tasks(error):
            raise
        cause = f"the work is on {claim.target} as {commit[:10]}, but the task could not be moved to done/"
        raise MdfleetError(f"{cause}: {trouble.explain(error)}") from error


def was_edited(task_file: TaskFile) -> bool:
    """Whether the task's text has changed since its agent last read it."""
    return markdown.fingerprint(task_file.text()) != task_file.record.work.instructions


def _return_to_pull_request(board: Board, work: LandedWork) -> None:
    """The merge queue has found nothing left to land. The forge knows whether that is because of a merge."""
    record = work.task_file.record
    repo = pool_of(board.layout, record.claim.repo).repo
    actions.apply(board, work.task_file, propose_no_change(repo, record, work.results), SUPERVISOR)


def _release_worktree(layout: Layout, work: LandedWork) -> None:
    record = work.task_file.record
    pool = pool_of(layout, record.claim.repo)
    try:
        published.forget(pool.repo, record)
        if work.keeps_work:
            return
        if record.claim.worktree:
            pool.release(record.claim.ref, accounted_for=record.work.commit)
        else:  # a revert that needed no agent
            pool.repo.delete_ref(record.claim.ref)
    except Exception:
        logger.debug("%s could not be released, and is left to the cleanup", record.claim.ref, exc_info=True)


def _move_to_done(board: Board, work: LandedWork) -> None:
    task_id = work.task_file.id
    record = work.task_file.record
    settings = load_config(board.layout).settings.for_repo(record.claim.repo)
    where = work.branch or record.claim.target
    why = f"landed as {work.commit[:10]} on {where}" if work.commit else "it changed no file"
    if record.follow_up and not work.commit:
        why = f"its follow-up changed no file: {record.follow_up.title}"

    notes = evidence.reminders(record, settings, work.paths)
    if board.get(task_id) is None:
        landing_marks.restore_file(board, task_id)
        notes.append(_DELETED_TOO_LATE)
    current = board.require(task_id)
    if work.base and (current.record.claim.ref != record.claim.ref or current.record.state is State.DONE):
        raise Stale(task_id)  # No mark keeps a user from ending a task while its pull request is looked at.
    if work.commit and current.task.reverts and not record.follow_up:
        reverts.mark_undone(board, current)
    if not work.commit and record.last_landing:
        before = "this follow-up" if record.follow_up else "its retry"
        notes.append(f"- Earlier: what it landed before {before}, {record.last_landing.commit[:10]}, is unchanged")
    if was_edited(current):
        notes.append(evidence.TOO_LATE)
    section = evidence.section(record, work.commit, where, work.paths, work.results, notes)
    board.move(current, Move.FINISH, SUPERVISOR, why, section, _as_landed(current.record, work, settings))


def _as_landed(record: Record, work: LandedWork, settings: Settings) -> Record:
    if work.commit:
        record = record.with_outcome("landed")
    landing = replace(record.landing, commit=work.commit, branch=work.branch, base=work.base)
    if work.commit and settings.after_land:
        landing = replace(landing, after_land_due=time.time(), after_land_tries=0)
    return replace(record, landing=landing, claim=replace(record.claim, taken=()))
