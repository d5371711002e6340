"""Ending a run, whether it finished or died with its supervisor: save its work, book its usage, move its task."""

from __future__ import annotations

import logging
import os
import time
from dataclasses import replace

from mdfleet.agents import claude_placeholders
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.transition import Transition
from mdfleet.runs import policy, requests, verdicts, workspace
from mdfleet.runs.checkout_watch import CheckoutWatch
from mdfleet.runs.classify import cannot_run, describe_error
from mdfleet.runs.monitor import MAX_DENIED
from mdfleet.runs.result import RunResult
from mdfleet.runs.workspace import SavedWork
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.notes import replies
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import LiveRun, TaskLog

logger = logging.getLogger(__name__)


def still_running(board: Board, claimed: TaskFile) -> bool:
    """Whether the claim under which a run began still stands."""
    record = board.record(claimed.id)
    return record.phase is Phase.RUNNING and record.claim.time == claimed.record.claim.time


def finalize_run(board: Board, claimed: TaskFile, resolved: ResolvedSettings, result: RunResult, agent: str) -> None:
    """`claimed` is the task as it was when the run began. `agent` is the agent's name in the audit trail.

    The caller has tidied the run folder.
    """
    task_id = claimed.id
    folder = RunFolder.of(board.layout, task_id, claimed.record.claim.ref)
    if not folder.path.is_dir():
        raise MdfleetError(f"its run folder, {folder.path}, was deleted during the run")
    requests.serve(board, folder)
    result = _with_endings(result, folder)
    result, saved = _save_work(board.layout, claimed, resolved, result)
    watch = CheckoutWatch(pool_of(board.layout, claimed.record.claim.repo), folder)
    result = replace(result, checkout_changes=tuple(watch.changes()))
    _await_editor(board, claimed)
    _keep_reply(board, claimed, result)

    with board.locked():
        record = _with_run(board, task_id, result)
        was_cancelled = record.claim.ref != claimed.record.claim.ref
        if not was_cancelled:
            denied = tuple(dict.fromkeys([*record.attempts.denied, *result.denied]))[-MAX_DENIED:]
            record = replace(
                record,
                work=replace(record.work, instructions=markdown.fingerprint(folder.shown_text)),
                attempts=replace(record.attempts, denied=denied),
            )
            record = saved.added_to(record)

        task_file = board.get(task_id)
        if task_file and task_file.state is State.DOING and still_running(board, claimed):
            decide = verdicts.decide if record.is_review else policy.decide
            _move_on(board, task_file, record, decide(result, record, resolved, time.time()), agent)
        else:
            board.save_record(task_id, record)
        LiveRun.clear(board.layout, task_id)


def book_lost_run(board: Board, task_id: str) -> None:
    """Add a run that died with its supervisor to its task's record, so that its cost is counted."""
    with board.locked():
        board.save_record(task_id, _with_run(board, task_id, RunResult()))
        LiveRun.clear(board.layout, task_id)


def block_after_error(board: Board, task_id: str, error: Exception) -> bool:
    """Block a task for which a step of the supervisor keeps failing. It frees its paths, and keeps its worktree.

    Returns False for a task that is past the need of a run, or that a person has.
    """
    with board.locked():
        task_file = board.require(task_id)
        if task_file.state in (State.BLOCKED, State.DONE) or task_file.record.phase in (Phase.BY_HAND, Phase.LANDING):
            return False
        result = cannot_run(error)
        record = _with_run(board, task_id, result)
        transition = Transition.block(record, Question(Block.FAILED, result.failure), markdown.code(result.output))
        actions.apply(board, task_file, transition, SUPERVISOR)
        LiveRun.clear(board.layout, task_id)
    return True


def _with_endings(result: RunResult, folder: RunFolder) -> RunResult:
    """Add the agent's `done`, its `ask`, its verdict and its plan."""
    endings = folder.endings()
    result = replace(result, done=endings.get("done"), ask=endings.get("ask"))
    if folder.info().reviewing:
        result = replace(result, done=None, approve=endings.get("approve"), reject=endings.get("reject"))
    if folder.info().planning:
        result = replace(result, plan=folder.read("PLAN.md"))
    return result


def _save_work(
    layout: Layout, claimed: TaskFile, resolved: ResolvedSettings, result: RunResult
) -> tuple[RunResult, SavedWork]:
    claim = claimed.record.claim
    try:
        worktree = pool_of(layout, claim.repo).find(claim.ref)
        if worktree and os.path.isdir(worktree.path / ".claude"):
            worktree.tidy()
            claude_placeholders.remove(worktree)
        saved = workspace.save(layout, claimed.id, claimed.record, resolved.settings)
    except Exception as error:
        if is_transient(error):
            raise
        logger.debug("the work of %s could not be saved", claimed.id, exc_info=True)
        if not (result.interrupted or result.permanent):
            result = replace(result, done=None, failure="Its work could not be saved.", output=describe_error(error))
        return result, SavedWork()
    return replace(result, stranded=saved.stranded), saved


def _await_editor(board: Board, claimed: TaskFile) -> None:
    """An editor that is saving the task's file may have taken it away for a moment."""
    deadline = time.monotonic() + SAVE_GRACE
    while not board.get(claimed.id) and still_running(board, claimed) and time.monotonic() < deadline:
        time.sleep(0.02)


def _keep_reply(board: Board, claimed: TaskFile, result: RunResult) -> None:
    run = result.run
    if run is None and (result.done or result.ask):
        # The supervisor died after the agent had spoken, so the run is the last one in the record.
        runs = _with_run(board, claimed.id, result).runs
        run = runs[-1] if runs else None
    if run:
        replies.save_reply(board.layout, claimed.task, run, _reply_text(result))


def _reply_text(result: RunResult) -> str:
    """What the run said last. The index of notes shows its first line."""
    parts = []
    if result.ask:
        parts.append(f"Asked: {result.ask.text}")
    ending = result.done or result.reject or result.approve
    summary = ending.text.strip() if ending else ""
    parts.append(summary)
    if result.failure or result.retryable_reason:
        parts.append(result.failure or result.retryable_reason)
    elif result.interrupted:
        parts.append("It was interrupted.")
    if result.converses:
        parts.append(result.last_words.strip())
    elif not summary:
        parts.append(markdown.code(result.output or result.last_words))
    paragraphs = [markdown.verbatim(part) for part in dict.fromkeys(parts) if part]
    return "\n\n".join(paragraphs) or "It ended without a word."


def _with_run(board: Board, task_id: str, result: RunResult) -> Record:
    """The task's record with this run in it, once. After a crash, the run's last live figures are used."""
    record = board.record(task_id)
    run = result.run
    if run is None:
        live = LiveRun.load(board.layout, task_id)
        if live is None:
            return record
        run = live.run
    if any(booked.started == run.started for booked in record.runs):
        return record
    return replace(record, runs=(*record.runs, replace(run, fault=result.fault)))


def _move_on(board: Board, task_file: TaskFile, record: Record, transition: Transition, agent: str) -> None:
    agent_asked = transition.move is Move.BLOCK and transition.record.question.kind in (Block.QUESTION, Block.PLAN)
    agent_decided = agent_asked or transition.move in (Move.HAND_IN, Move.SUBMIT, Move.PARK)
    try:
        actions.apply(board, task_file, transition, agent if agent_decided else SUPERVISOR)
    except Stale:
        board.save_record(task_file.id, record)  # the run's work and cost must be kept even so
        raise
    TaskLog(board.layout, task_file.id).write(f"{transition.move.verb}: {transition.why}", "mdfleet")
