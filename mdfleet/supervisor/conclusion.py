"""Ending a run, whether it finished or died with its supervisor: save its work, book its usage, move its task."""

from __future__ import annotations

import time
from dataclasses import replace

from mdfleet.agents import claude_sandbox
from mdfleet.board.board import SUPERVISOR, Board, Stale
from mdfleet.board.log import Live, Log
from mdfleet.board.notes import replies
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.board.settle import VANISH
from mdfleet.errors import MdfleetError, is_passing
from mdfleet.supervisor import outcome, requests, workspace
from mdfleet.supervisor.meter import MAX_DENIED
from mdfleet.supervisor.outcome import Report, Verdict
from mdfleet.tasks import markdown
from mdfleet.tasks.record import Record
from mdfleet.tasks.states import Block, Move, Phase, State
from mdfleet.tasks.terms import Terms


def still_running(board: Board, claimed: Entry) -> bool:
    """Whether the claim under which a run began still stands."""
    record = board.record(claimed.id)
    return record.phase is Phase.RUNNING and record.claimed == claimed.record.claimed


def conclude(board: Board, claimed: Entry, terms: Terms, report: Report, agent: str) -> None:
    task_id, folder = claimed.id, RunFolder.of(board.layout, claimed.id, claimed.record.ref)
    requests.serve(board, folder)
    said = folder.endings()
    report = replace(report, done=said.get("done"), ask=said.get("ask"))
    if folder.info().planning:
        report = replace(report, plan=folder.read("PLAN.md"))
    try:
        worktree = board.pool(claimed.record.repo).find(claimed.record.ref)
        if worktree:
            claude_sandbox.remove_placeholders(worktree)
        saved, stranded = workspace.save(board, task_id, claimed.record, terms)
        report = replace(report, stranded=stranded)
    except MdfleetError as error:
        if is_passing(error):
            raise
        saved = {}
        if not (report.interrupted or report.hopeless):
            report = replace(report, done=None, failure="Its work could not be saved.", output=str(error))
    deadline = time.monotonic() + VANISH
    while not board.get(task_id) and still_running(board, claimed) and time.monotonic() < deadline:
        time.sleep(0.02)  # an editor may be saving it

    # After a crash there is no report of the run, but what it handed in is still there.
    run = report.run
    if not run and said and (runs := _booked(board, task_id, report).runs):
        run = runs[-1]
    if run:
        replies.keep(board.layout, claimed.task, run, _reply(report))
    with board.locked():
        record, entry = _booked(board, task_id, report), board.get(task_id)
        if record.ref == claimed.record.ref:  # not cancelled
            denied = tuple(dict.fromkeys([*record.denied, *report.denied]))[-MAX_DENIED:]
            record = replace(record, told=markdown.fingerprint(folder.shown), denied=denied, **saved)
        if entry and entry.state is State.DOING and still_running(board, claimed):
            _move_on(board, entry, record, outcome.decide(report, record, terms, time.time()), agent)
        else:
            board.update(task_id, **vars(record))
        Live.clear(board.layout, task_id)


def _move_on(board: Board, entry: Entry, record: Record, verdict: Verdict, agent: str) -> None:
    """The record is written with the move, or else by itself."""
    its_own = verdict.move in (Move.HAND_IN, Move.SUBMIT, Move.PARK) or verdict.block in (Block.QUESTION, Block.PLAN)
    try:
        replace(verdict, changes={**verdict.changes, "record": record}).apply(
            board, entry, agent if its_own else SUPERVISOR
        )
    except Stale:
        board.update(entry.id, **vars(record))
        raise
    Log(board.layout, entry.id).write(f"{verdict.move.verb}: {verdict.why}", "mdfleet")


def _reply(report: Report) -> str:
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
        board.update(task_id, runs=_booked(board, task_id, Report()).runs)
        Live.clear(board.layout, task_id)


def _booked(board: Board, task_id: str, report: Report) -> Record:
    """The task's record with the run in it, once. Without a report, its last live figures stand for it."""
    record = board.record(task_id)
    run = report.run or (live.run if (live := Live.load(board.layout, task_id)) else None)
    if run and not any(booked.started == run.started for booked in record.runs):
        return replace(record, runs=(*record.runs, replace(run, fault=report.fault)))
    return record
