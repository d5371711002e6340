"""A person as the worker: claim a task, hand it in, or give it back. No process needs to stay alive."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from mdfleet.board import claims, presence, skim
from mdfleet.board.board import Board
from mdfleet.board.intake import Intake
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import Request
from mdfleet.board.settle import BEING_EDITED
from mdfleet.board.survey import Survey
from mdfleet.errors import MdfleetError
from mdfleet.supervisor import outcome, workspace
from mdfleet.system import ports
from mdfleet.tasks import markdown
from mdfleet.tasks.schedule import Wait
from mdfleet.tasks.states import Move, Phase, State
from mdfleet.tasks.task import Task


def claim(board: Board, task_id: str | None, by: str) -> tuple[Entry, str] | None:
    """Take a task, or else the first that is ready. Returns it with any warning about its worktree."""
    supervisor = presence.read(board.layout)
    skim.whole(board)  # parse the files before taking the lock
    with board.locked():
        survey = Survey(board) if supervisor else Intake(board).survey(time.monotonic())
        for other, why in supervisor.holds.items() if supervisor else ():
            if why == BEING_EDITED:
                survey.waits.setdefault(other, Wait(why))
        free = [survey.scan.entries[name] for name in survey.line_up().free]
        entry = next((e for e in free if e.id == task_id or (not task_id and _for_anyone(e))), None)
        if entry is None:
            if task_id:
                raise _not_ready(board.require(task_id), survey)
            return None
        terms = survey.terms[entry.id]
        entry = claims.claim(board, entry, terms, Move.CLAIM, by, "by hand", claimed_by=by, unattended=0)
    try:
        with ports.lend(board.layout.ports) as port:
            registry = board.layout.away / "claims"  # not the supervisor's, which it clears when it starts
            prepared = workspace.prepare(board, entry, terms, port, lambda: False, registry)
    except BaseException:
        board.move(board.require(entry.id), Move.RELEASE, by, "its worktree could not be prepared", claimed_by=None)
        raise
    failed = prepared.failed_setup
    warnings = [prepared.aside, f"`setup` {failed}:\n{failed.tail.strip()}" if failed else ""]
    return board.require(entry.id), "\n".join(filter(None, warnings))


def _for_anyone(entry: Entry) -> bool:
    return entry.state is State.TODO and not entry.leads and not entry.record.member


def claimed_here(board: Board) -> Entry:
    """The task in whose worktree we stand."""
    for holder in board.holders():
        if (worktree := board.record(holder.task).worktree) and Path.cwd().is_relative_to(worktree):
            return board.require(holder.task)
    raise MdfleetError("this is neither a run nor a claimed task's worktree", "Name the task: mdfleet done --task ID")


def hand_in(board: Board, entry: Entry, done: Request, by: str) -> None:
    if not _has_worktree(board, _claimed(entry)):
        fix = f"Run `mdfleet release {entry.id}` and claim it again: what was committed there comes back."
        raise MdfleetError(f"the worktree of {entry.id} is gone", fix)
    if entry.error:
        raise entry.error
    saved, stranded = workspace.save(board, entry.id, entry.record, board.config().terms(entry.task))
    if stranded:
        raise MdfleetError(outcome.stranded(stranded))
    with board.locked():
        entry = _claimed(board.require(entry.id))
        verdict = outcome.hand_in_round(entry.record, done, time.time())
        changes = {**verdict.changes, **saved, "told": markdown.fingerprint(entry.text())}
        board.move(entry, verdict.move, by, verdict.why, **changes)


def release(board: Board, entry: Entry, by: str) -> None:
    """The work so far stays in the worktree, for whoever takes the task next."""
    saved: dict[str, Any] = {}
    if _has_worktree(board, _claimed(entry)):
        # Saving needs only the repository's settings, so a task whose file is broken can still be given back.
        terms = board.config().terms(Task(entry.id, entry.id, repo=entry.record.repo))
        saved, _ = workspace.save(board, entry.id, entry.record, terms)
    board.move(entry, Move.RELEASE, by, "its work is kept", claimed_by=None, rebase=True, **saved)


def _has_worktree(board: Board, entry: Entry) -> bool:
    worktree = board.pool(entry.record.repo).find(entry.record.ref)
    return bool(worktree and worktree.intact and worktree.slot.base)


def _claimed(entry: Entry) -> Entry:
    if entry.state is State.DOING and entry.record.phase is Phase.BY_HAND:
        return entry
    fix = f"Claim it first: mdfleet claim {entry.id}" if entry.state is State.TODO else ""
    raise MdfleetError(f"{entry.id} is not claimed by hand; it is {_where(entry)}", fix)


def _not_ready(entry: Entry, survey: Survey) -> MdfleetError:
    wait = survey.waits.get(entry.id)
    return MdfleetError(f"{entry.id} cannot be claimed: {wait.why if wait else f'it is {_where(entry)}'}")


def _where(entry: Entry) -> str:
    if entry.record.claimed_by and entry.record.phase is Phase.BY_HAND:
        return f"claimed by {entry.record.claimed_by}"
    return f"{entry.record.phase}, in doing/" if entry.record.phase else f"in {entry.state}/"
