"""Ending a run, whether it finished or died with its supervisor: save its work, book its usage, move its task."""

from __future__ import annotations

import time
from dataclasses import replace

from mdfleet.agents import claude_sandbox
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.runs import policy, requests, workspace
from mdfleet.runs.monitor import MAX_DENIED
from mdfleet.runs.policy import RunResult, Transition
from mdfleet.store.board import SUPERVISOR, Board, Stale
from mdfleet.store.notes import replies
from mdfleet.store.reader import TaskFile
from mdfleet.store.reconcile.debouncer import SAVE_GRACE
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_log import LiveRun, TaskLog


def still_running(board: Board, claimed: TaskFile) -> bool:
    """Whether the claim under which a run began still stands."""
    record = board.record(claimed.id)
    return record.phase is Phase.RUNNING and record.claimed == claimed.record.claimed


def finalize_run(board: Board, claimed: TaskFile, resolved: ResolvedSettings, report: RunResult, agent: str) -> None:
    task_id, folder = claimed.id, RunFolder.of(board.layout, claimed.id, claimed.record.ref)
    requests.serve(board, folder)
    said = folder.endings()
    report = replace(report, done=said.get("done"), ask=said.get("ask"))
    if folder.info().planning:
        report = replace(report, plan=folder.read("PLAN.md"))
    try:
        worktree = pool_of(board.layout, claimed.record.repo).find(claimed.record.ref)
        if worktree:
            claude_sandbox.remove_placeholders(worktree)
        saved, stranded = workspace.save(board, task_id, claimed.record, resolved)
        report = replace(report, stranded=stranded)
    except MdfleetError as error:
        if is_transient(error):
            raise
        saved = {}
        if not (report.interrupted or report.hopeless):
            report = replace(report, done=None, failure="Its work could not be saved.", output=str(error))
    deadline = time.monotonic() + SAVE_GRACE
    while not board.get(task_id) and still_running(board, claimed) and time.monotonic() < deadline:
        time.sleep(0.02)  # an editor may be saving it

    # After a crash there is no report of the run, but what it handed in is still there.
    run = report.run
    if not run and said and (runs := _booked(board, task_id, report).runs):
        run = runs[-1]
    if run:
        replies.keep(board.layout, claimed.task, run, _reply(report))
    with board.locked():
        record, task_file = _booked(board, task_id, report), board.get(task_id)
        if record.ref == claimed.record.ref:  # not cancelled
            denied = tuple(dict.fromkeys([*record.denied, *report.denied]))[-MAX_DENIED:]
            record = replace(record, told=markdown.fingerprint(folder.shown), denied=denied, **saved)
        if task_file and task_file.state is State.DOING and still_running(board, claimed):
            _move_on(board, task_file, record, policy.decide(report, record, resolved, time.time()), agent)
        else:
            board.update(task_id, **vars(record))
        LiveRun.clear(board.layout, task_id)


def _move_on(board: Board, task_file: TaskFile, record: Record, transition: Transition, agent: str) -> None:
    """The record is written with the move, or else by itself."""
    its_own = transition.move in (Move.HAND_IN, Move.SUBMIT, Move.PARK) or transition.block in (
        Block.QUESTION,
        Block.PLAN,
    )
    try:
        replace(transition, changes={**transition.changes, "record": record}).apply(
            board, task_file, agent if its_own else SUPERVISOR
        )
    except Stale:
        board.update(task_file.id, **vars(record))
        raise
    TaskLog(board.layout, task_file.id).write(f"{transition.move.verb}: {transition.why}", "mdfleet")


def _reply(report: RunResult) -> str:
    """What a run said last. The first line is the one that the index shows."""
    done = report.done.text.strip() if report.done else ""
    asked = f"Asked: {report.ask.text}" if report.ask else ""
    ending = report.failure or report.excuse or ("It was interrupted." if report.interrupted else "")
    if report.converses:
        rest = report.last_words.strip()
    else:
        rest = "" if done else markdown.code(report.output or report.last_words)
    parts = dict.fromkeys(filter(None, [asked, done, ending, rest]))
    return "\n\n".join(map(markdown.verbatim, parts)) or "It ended without a word."


def book(board: Board, task_id: str) -> None:
    """Enter a run that died with its supervisor in its task's record."""
    with board.locked():
        board.update(task_id, runs=_booked(board, task_id, RunResult()).runs)
        LiveRun.clear(board.layout, task_id)


def _booked(board: Board, task_id: str, report: RunResult) -> Record:
    """The task's record with the run in it, once. Without a report, its last live figures stand for it."""
    record = board.record(task_id)
    run = report.run or (live.run if (live := LiveRun.load(board.layout, task_id)) else None)
    if run and not any(booked.started == run.started for booked in record.runs):
        return replace(record, runs=(*record.runs, replace(run, fault=report.fault)))
    return record
