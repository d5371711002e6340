"""Stepping the workflows. They are supplied from above, so the supervisor knows nothing of what they do."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from mdfleet.errors import is_transient
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.runs.classify import cannot_run
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.workflows.context import WorkflowContext, fold
from mdfleet.workflows.protocol import Workflow, WorkflowHost
from mdfleet.workflows.registry import WORKFLOWS


class WorkflowDriver:
    def __init__(self, board: Board, host: WorkflowHost) -> None:
        self._board, self._host = board, host
        self._active: dict[tuple[str, float], Workflow] = {}

    def advance(self, snapshot: BoardSnapshot, busy: Collection[str], hiring: bool) -> None:
        board = self._board
        for task_id in {folder.task_id for folder in RunFolder.all(board.layout)}:
            if fold(board, task_id, busy):
                self._host.look_again()
        leads = {(e.id, e.record.claim.time): e for e in snapshot.order if e.record.phase is Phase.WORKFLOW}
        self._active = {key: workflow for key, workflow in self._active.items() if key in leads}
        for task_file in snapshot.order:
            with contextlib.suppress(Stale):
                if task_file.record.step:
                    self._dismiss_if_leaderless(task_file, task_file.record.step.parent)
                elif (key := (task_file.id, task_file.record.claim.time)) in leads and task_file.state is State.DOING:
                    self._step(key, task_file, snapshot, hiring)

    def _step(self, key: tuple[str, float], lead: TaskFile, snapshot: BoardSnapshot, hiring: bool) -> None:
        resolved = snapshot.resolved.get(lead.id)
        if lead.writing:
            return
        if resolved is None or not lead.leads or resolved.owns != lead.record.claim.owns:
            self._board.move(lead, Move.HAND_BACK, SUPERVISOR, "its file was changed")
            return
        context = WorkflowContext(self._board, lead, resolved, self._host, hiring)
        try:
            self._active.setdefault(key, WORKFLOWS[lead.task.workflow or ""]()).advance(context)
        except Exception as error:  # one workflow must not stop the rest
            if isinstance(error, Stale) or is_transient(error):
                raise
            report = cannot_run(error)
            context.ask(report.failure, markdown.code(report.output), kind=Block.FAILED)

    def _dismiss_if_leaderless(self, member: TaskFile, lead_id: str) -> None:
        lead = self._board.record(lead_id)
        if member.id not in lead.workflow.steps or lead.workflow.finished or lead.state in (None, State.DONE):
            self._board.move(member, Move.DISMISS, SUPERVISOR, f"{lead_id} is over")
