"""A comparison as it stands at this moment, read without a supervisor."""

from __future__ import annotations

from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import states
from mdfleet.store import spend
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.view import View
from mdfleet.workflows.comparison import judge
from mdfleet.workflows.comparison.state import ComparisonState, Rival
from mdfleet.workflows.context import load_state


def read(board: Board, lead: TaskFile) -> ComparisonState:
    """Entries without a result have their figures so far, and a note of what they are at."""
    if lead.error:
        raise MdfleetError(f"{lead.id} needs mending: {lead.error}")
    if not lead.task.rivals:
        raise MdfleetError(f"{lead.id} is not a comparison", "A task is one if it lists agents: `agent: [a, b]`.")
    state = ComparisonState.load(load_state(board, lead))
    if lead.leads:
        state.winner = None
        state.enrol(lead.task)
    if under_way := [rival for rival in state.rivals if not rival.result]:
        view = View(board)
        for rival in under_way:
            _so_far(view, lead, state, rival)
    return state


def _so_far(view: View, lead: TaskFile, state: ComparisonState, rival: Rival) -> None:
    board = view.board
    member = board.get(f"{lead.id}.{rival.name}")
    if member is None or member.record.step is None:
        rival.note = "cancelled" if rival.hired else "not started"
        return
    record, status = member.record, view.describe(member)["status"]
    rival.note = f"{member.id} is blocked: {status}" if member.state is states.State.BLOCKED else status
    rival.runs, rival.summary = tuple(spend.own_runs(board, member.id)), record.work.summary
    rival.subject = record.work.subject
    if record.claim.ref:
        pool = pool_of(board.layout, record.claim.repo)
        worktree = pool.find(record.claim.ref)
        rival.work = (
            worktree.snapshot(None).tree if worktree and worktree.slot.base and worktree.intact else record.work.commit
        )
        rival.size = judge.size(pool.repo, state.base, rival.work) if rival.work else None
