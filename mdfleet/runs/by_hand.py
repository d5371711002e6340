"""A person as the worker: claiming a task, handing it in, or giving it back. No process needs to stay alive."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors.protocol import Executor
from mdfleet.executors.registry import executor_for
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Move, Phase, Position, State
from mdfleet.runs import policy, workspace
from mdfleet.store import actions, claims, lazy_scan, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reconcile.debouncer import BEING_EDITED
from mdfleet.store.reconcile.reconciler import Reconciler
from mdfleet.store.run_folder import AgentRequest, RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import ports

_WORKTREE_WAIT = 3.0  # seconds


def claim(board: Board, task_id: str | None, by: str) -> tuple[TaskFile, str] | None:
    """Take this task, or else the first that is ready. Returns it with any warning about its worktree."""
    layout = board.layout
    lazy_scan.full_snapshot(board)  # parse the files before taking the lock
    with board.locked():
        snapshot = _current_snapshot(board)
        task_file = _choose(board, snapshot, task_id)
        if task_file is None:
            return None
        resolved = snapshot.resolved[task_file.id]
        record = claims.prepare(board, task_file, resolved, Move.CLAIM, by)
        record = replace(record, attempts=replace(record.attempts, unattended=0))
        task_file = claims.enter(board, task_file, resolved, Move.CLAIM, by, "by hand", record)

    resolved, skipped_setup = _outside_sandbox(resolved, task_file.record)
    try:
        with (
            _sole_use_of_worktree(RunFolder.of(layout, task_file.id, record.claim.ref)),
            ports.reserve_block(layout.ports) as port,
        ):
            prepared = workspace.prepare_workspace(board, task_file, resolved, executor(layout), port, lambda: False)
    except BaseException:
        task_file = board.require(task_file.id)
        why = "its worktree could not be prepared"
        board.move(task_file, Move.RELEASE, by, why, record=unclaimed(task_file.record))
        raise
    warnings = [prepared.news, skipped_setup]
    if prepared.failed_setup:
        warnings.append(f"`setup` {prepared.failed_setup}:\n{prepared.failed_setup.tail.strip()}")
    return board.require(task_file.id), "\n".join(filter(None, warnings))


def claimed_here(board: Board) -> TaskFile:
    """The task whose worktree holds the current directory."""
    for holder in board.holders():
        worktree = board.record(holder.task).claim.worktree
        if worktree and Path.cwd().is_relative_to(worktree):
            return board.require(holder.task)
    raise MdfleetError("this is neither a run nor a claimed task's worktree", "Name the task: mdfleet done --task ID")


def hand_in(board: Board, task_file: TaskFile, done: AgentRequest, by: str) -> None:
    _require_claimed(task_file)
    if not _has_worktree(board.layout, task_file.record):
        fix = f"Run `mdfleet release {task_file.id}` and claim it again: what was committed there comes back."
        raise MdfleetError(f"the worktree of {task_file.id} is gone", fix)
    if task_file.error:
        raise task_file.error
    settings = load_config(board.layout).resolve(task_file.task).settings
    saved = workspace.save(board.layout, task_file.id, task_file.record, settings)
    if saved.stranded:
        raise MdfleetError(saved.stranded)

    with board.locked():
        task_file = board.require(task_file.id)
        _require_claimed(task_file)
        record = saved.added_to(task_file.record)
        record = replace(record, work=replace(record.work, instructions=markdown.fingerprint(task_file.text())))
        actions.apply(board, task_file, policy.hand_in_round(record, done, time.time()), by)


def release(board: Board, task_file: TaskFile, by: str) -> None:
    """Give a task back. The work so far stays in its worktree, for whoever takes the task next."""
    _require_claimed(task_file)
    record = task_file.record
    if _has_worktree(board.layout, record):
        # Saving needs only the repository's settings, so a task whose file is broken can still be given back.
        settings = load_config(board.layout).settings.for_repo(record.claim.repo)
        record = workspace.save(board.layout, task_file.id, record, settings).added_to(record)
    board.move(task_file, Move.RELEASE, by, "its work is kept", record=policy.needing_rebase(unclaimed(record)))


def unclaimed(record: Record) -> Record:
    return replace(record, claim=replace(record.claim, person=None))


def _outside_sandbox(resolved: ResolvedSettings, record: Record) -> tuple[ResolvedSettings, str]:
    """A person works without the sandbox. Returns the settings for that, and a warning if `setup` is left out."""
    settings = resolved.settings
    if settings.sandbox is not True:
        return resolved, ""
    warning = ""
    if settings.setup and record.work.commit:
        warning = f"`setup` was not run, since it would run an agent's work outside the sandbox: {settings.setup}"
        settings = replace(settings, setup=None)
    return replace(resolved, settings=replace(settings, sandbox=False)), warning


def executor(layout: Layout) -> Executor:
    """The executor for a person's claim. A supervisor that starts meanwhile leaves its processes alone."""
    return executor_for(layout, registry=layout.state_dir / "claims")


@contextlib.contextmanager
def _sole_use_of_worktree(folder: RunFolder) -> Iterator[None]:
    lock = folder.worktree_lock()
    if not lock.try_acquire(timeout=_WORKTREE_WAIT):
        fix = "Leave `mdfleet attach`, or wait until the supervisor has saved it, and claim it again."
        raise MdfleetError(f"the worktree of {folder.task_id} is in use", fix)
    try:
        yield
    finally:
        lock.release()


def _current_snapshot(board: Board) -> BoardSnapshot:
    """Without a supervisor, the user's edits to the files have to be acted on here first."""
    supervisor = supervisor_status.read(board.layout)
    if supervisor is None:
        return Reconciler(board).reconcile(time.monotonic())
    snapshot = BoardSnapshot(board)
    for task_id, why in supervisor.holds.items():
        if why == BEING_EDITED:
            snapshot.waits.setdefault(task_id, Wait(why))
    return snapshot


def _choose(board: Board, snapshot: BoardSnapshot, task_id: str | None) -> TaskFile | None:
    free = [snapshot.scan.task_files[name] for name in snapshot.assign_paths().free]
    if not task_id:
        return next(filter(_is_plain_todo, free), None)
    for task_file in free:
        if task_file.id == task_id:
            return task_file
    wait = snapshot.waits.get(task_id)
    why = wait.why if wait else f"it is {_where(board.require(task_id))}"
    raise MdfleetError(f"{task_id} cannot be claimed: {why}")


def _is_plain_todo(task_file: TaskFile) -> bool:
    return task_file.state is State.TODO and not task_file.runs_workflow and not task_file.record.step


def _has_worktree(layout: Layout, record: Record) -> bool:
    worktree = pool_of(layout, record.claim.repo).find(record.claim.ref)
    return bool(worktree and worktree.intact and worktree.slot.base)


def _require_claimed(task_file: TaskFile) -> None:
    if task_file.state is State.DOING and task_file.record.phase is Phase.BY_HAND:
        return
    fix = f"Claim it first: mdfleet claim {task_file.id}" if task_file.state is State.TODO else ""
    raise MdfleetError(f"{task_file.id} is not claimed by hand; it is {_where(task_file)}", fix)


def _where(task_file: TaskFile) -> str:
    record = task_file.record
    if record.claim.person and record.phase is Phase.BY_HAND:
        return f"claimed by {record.claim.person}"
    return str(Position.of(task_file.state, record.phase))
