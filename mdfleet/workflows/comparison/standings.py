"""Reads how a comparison stands at this moment, for the CLI and the dashboard. No supervisor is needed."""

from __future__ import annotations

import msgspec

from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.states import State
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import View
from mdfleet.workflows.comparison.evaluation import measure_diff
from mdfleet.workflows.comparison.state import ComparisonState, EntryState
from mdfleet.workflows.context import load_state


def read(board: Board, parent: TaskFile) -> ComparisonState:
    """Load the saved state. Each entry without a result gets its figures so far, and a note of what it is doing."""
    if parent.error:
        raise MdfleetError(f"the file of {parent.id} has an error: {parent.error}")
    if not parent.task.rivals:
        raise MdfleetError(f"{parent.id} is not a comparison", "A task is one if it lists agents: `agent: [a, b]`.")

    state = msgspec.convert(load_state(board.layout, parent), ComparisonState)
    if parent.runs_workflow:
        state.winner = None
        state.add_missing_entries(parent.task)

    unfinished = [entry for entry in state.entries if not entry.result]
    if unfinished:
        view = View(board)
        for entry in unfinished:
            _fill_in_progress(view, parent, state.base, entry)
    return state


def _fill_in_progress(view: View, parent: TaskFile, base: str, entry: EntryState) -> None:
    board = view.board
    step = board.get(f"{parent.id}.{entry.name}")
    if step is None or step.record.step is None:
        entry.note = "cancelled" if entry.spawned else "not started"
        return

    record = step.record
    entry.note = view.describe(step)["status"]
    if step.state is State.BLOCKED:
        entry.note = f"{step.id} is blocked: {entry.note}"
    entry.runs = tuple(spend.own_runs(board, step.id))
    entry.summary = record.work.summary
    entry.subject = record.work.subject
    if not record.claim.ref:
        return

    pool = pool_of(board.layout, record.claim.repo)
    worktree = pool.find(record.claim.ref)
    if worktree and worktree.slot.base and worktree.intact:
        entry.work = worktree.snapshot(None).tree
    else:
        entry.work = record.work.commit
    if entry.work:
        entry.size = measure_diff(pool.repo, base, entry.work)
