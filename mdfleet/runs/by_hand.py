"""A person as the worker: claim a task, hand it in, or give it back. No process needs to stay alive."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Move, Phase, State
from mdfleet.runs import policy, workspace
from mdfleet.store import actions, claims, lazy_scan, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reader import TaskFile
from mdfleet.store.reconcile.debouncer import BEING_EDITED
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.run_folder import Request
from mdfleet.system import ports


def claim(board: Board, task_id: str | None, by: str) -> tuple[TaskFile, str] | None:
    """Take a task, or else the first that is ready. Returns it with any warning about its worktree."""
    supervisor = supervisor_status.read(board.layout)
    lazy_scan.whole(board)  # parse the files before taking the lock
    with board.locked():
        snapshot = BoardSnapshot(board) if supervisor else Reconciler(board).snapshot(time.monotonic())
        for other, why in supervisor.holds.items() if supervisor else ():
            if why == BEING_EDITED:
                snapshot.waits.setdefault(other, Wait(why))
        free = [snapshot.scan.entries[name] for name in snapshot.line_up().free]
        task_file = next((e for e in free if e.id == task_id or (not task_id and _for_anyone(e))), None)
        if task_file is None:
            if task_id:
                raise _not_ready(board.require(task_id), snapshot)
            return None
        resolved = snapshot.resolved[task_file.id]
        record = claims.prepare(board, task_file, resolved, Move.CLAIM, by)
        record = replace(record, attempts=replace(record.attempts, unattended=0))
        task_file = claims.enter(board, task_file, resolved, Move.CLAIM, by, "by hand", record)
    try:
        with ports.lend(board.layout.ports) as port:
            registry = board.layout.state_dir / "claims"  # not the supervisor's, which it clears when it starts
            prepared = workspace.prepare(board, task_file, resolved, port, lambda: False, registry)
    except BaseException:
        task_file = board.require(task_file.id)
        board.move(
            task_file, Move.RELEASE, by, "its worktree could not be prepared", record=unclaimed(task_file.record)
        )
        raise
    failed = prepared.failed_setup
    warnings = [prepared.aside, f"`setup` {failed}:\n{failed.tail.strip()}" if failed else ""]
    return board.require(task_file.id), "\n".join(filter(None, warnings))


def _for_anyone(task_file: TaskFile) -> bool:
    return task_file.state is State.TODO and not task_file.leads and not task_file.record.step


def claimed_here(board: Board) -> TaskFile:
    """The task in whose worktree we stand."""
    for holder in board.holders():
        if (worktree := board.record(holder.task).claim.worktree) and Path.cwd().is_relative_to(worktree):
            return board.require(holder.task)
    raise MdfleetError("this is neither a run nor a claimed task's worktree", "Name the task: mdfleet done --task ID")


def hand_in(board: Board, task_file: TaskFile, done: Request, by: str) -> None:
    if not _has_worktree(board, _claimed(task_file)):
        fix = f"Run `mdfleet release {task_file.id}` and claim it again: what was committed there comes back."
        raise MdfleetError(f"the worktree of {task_file.id} is gone", fix)
    if task_file.error:
        raise task_file.error
    settings = load_config(board.layout).resolve(task_file.task).settings
    saved = workspace.save(board.layout, task_file.id, task_file.record, settings)
    if saved.stranded:
        raise MdfleetError(policy.explain_stranded(saved.stranded))
    with board.locked():
        task_file = _claimed(board.require(task_file.id))
        record = saved.added_to(task_file.record)
        record = replace(record, work=replace(record.work, instructions=markdown.fingerprint(task_file.text())))
        actions.apply(board, task_file, policy.hand_in_round(record, done, time.time()), by)


def release(board: Board, task_file: TaskFile, by: str) -> None:
    """Give a task back. The work so far stays in its worktree, for whoever takes the task next."""
    record = _claimed(task_file).record
    if _has_worktree(board, task_file):
        # Saving needs only the repository's settings, so a task whose file is broken can still be given back.
        settings = load_config(board.layout).settings.for_repo(record.claim.repo)
        record = workspace.save(board.layout, task_file.id, record, settings).added_to(record)
    board.move(task_file, Move.RELEASE, by, "its work is kept", record=policy.needing_rebase(unclaimed(record)))


def unclaimed(record: Record) -> Record:
    return replace(record, claim=replace(record.claim, person=None))


def _has_worktree(board: Board, task_file: TaskFile) -> bool:
    worktree = pool_of(board.layout, task_file.record.claim.repo).find(task_file.record.claim.ref)
    return bool(worktree and worktree.intact and worktree.slot.base)


def _claimed(task_file: TaskFile) -> TaskFile:
    if task_file.state is State.DOING and task_file.record.phase is Phase.BY_HAND:
        return task_file
    fix = f"Claim it first: mdfleet claim {task_file.id}" if task_file.state is State.TODO else ""
    raise MdfleetError(f"{task_file.id} is not claimed by hand; it is {_where(task_file)}", fix)


def _not_ready(task_file: TaskFile, snapshot: BoardSnapshot) -> MdfleetError:
    wait = snapshot.waits.get(task_file.id)
    return MdfleetError(f"{task_file.id} cannot be claimed: {wait.why if wait else f'it is {_where(task_file)}'}")


def _where(task_file: TaskFile) -> str:
    if task_file.record.claim.person and task_file.record.phase is Phase.BY_HAND:
        return f"claimed by {task_file.record.claim.person}"
    return f"{task_file.record.phase}, in doing/" if task_file.record.phase else f"in {task_file.state}/"
