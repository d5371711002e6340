"""Advances every running workflow and review on behalf of the supervisor, which knows nothing of what workflows do."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from mdfleet.git.remote_target import RemoteTarget
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Move, Phase, State
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.protocol import Workflow, WorkflowHost
from mdfleet.workflows.registry import create_workflow
from mdfleet.workflows.review import workflow as review
from mdfleet.workflows.steps import absorb_dismissed_steps


class WorkflowDriver:
    """Keeps a Workflow object for each running parent, and clears away the steps that are no longer needed."""

    def __init__(self, board: Board, host: WorkflowHost) -> None:
        self._board = board
        self._host = host
        self._workflows: dict[tuple[str, float], Workflow] = {}
        self._fetched_for: set[tuple[str, float]] = set()  # the parents for which a remote target has been fetched

    def advance(self, snapshot: BoardSnapshot, busy: Collection[str], may_spawn: bool) -> None:
        """Advance each workflow once.

        `busy` holds the ids of the tasks that have a thread. `may_spawn` says whether steps may be spawned.
        """
        for task_id in {folder.task_id for folder in RunFolder.all(self._board.layout)}:
            self._host.attempt(f"clearing away the steps of {task_id}", partial(self._absorb, task_id, busy), task_id)

        running = {_claim_key(task_file) for task_file in snapshot.order if task_file.record.phase is Phase.WORKFLOW}
        self._workflows = {key: workflow for key, workflow in self._workflows.items() if key in running}
        self._fetched_for &= running

        for task_file in snapshot.order:
            record = task_file.record
            if record.step:
                step = partial(self._dismiss_if_orphaned, task_file, record.step.parent)
            elif record.phase is Phase.WORKFLOW and task_file.state is State.DOING:
                step = partial(self._advance_parent, task_file, snapshot, may_spawn)
            elif record.phase is Phase.REVIEW and task_file.state is State.DOING:
                step = partial(self._advance_review, task_file, may_spawn)
            else:
                continue
            self._host.attempt(f"the workflow of {task_file.id}", step, task_file.id)

    def _absorb(self, parent_id: str, busy: Collection[str]) -> None:
        if absorb_dismissed_steps(self._board, parent_id, busy):
            self._host.look_again()

    def _advance_parent(self, parent: TaskFile, snapshot: BoardSnapshot, may_spawn: bool) -> None:
        if parent.writing:
            return
        resolved = snapshot.resolved.get(parent.id)
        if resolved is None or not parent.runs_workflow or resolved.owns != parent.record.claim.owns:
            self._board.move(parent, Move.HAND_BACK, SUPERVISOR, "its file was changed")
            return

        context = WorkflowContext(self._board, parent, resolved, self._host, may_spawn)
        target = parent.record.claim.target
        remote = context.repo.remote_target(target)
        if remote and _claim_key(parent) not in self._fetched_for:
            self._host.start_worker(
                f"fetching {target} for {parent.id}", partial(self._fetch, remote, parent), parent.id
            )
            return
        self._workflow_of(parent).advance(context)

    def _fetch(self, remote: RemoteTarget, parent: TaskFile) -> None:
        remote.try_refresh()
        self._fetched_for.add(_claim_key(parent))

    def _advance_review(self, parent: TaskFile, may_spawn: bool) -> None:
        if review.advance(self._board, parent, may_spawn):
            self._host.look_again()

    def _workflow_of(self, parent: TaskFile) -> Workflow:
        key = _claim_key(parent)
        if key not in self._workflows:
            assert parent.task.workflow
            self._workflows[key] = create_workflow(parent.task.workflow)
        return self._workflows[key]

    def _dismiss_if_orphaned(self, step: TaskFile, parent_id: str) -> None:
        parent = self._board.record(parent_id)
        parent_is_over = parent.workflow.finished or parent.state in (None, State.DONE)
        why = f"{parent_id} is over"
        if step.record.is_review:
            parent_is_over = parent.phase is not Phase.REVIEW or step.id != review.step_id(parent_id, parent)
            why = f"{parent_id} is no longer in this review"
        if parent_is_over or step.id not in parent.workflow.steps:
            self._board.move(step, Move.DISMISS, SUPERVISOR, why)


def _claim_key(parent: TaskFile) -> tuple[str, float]:
    """The key includes the claim's time, so that a parent which is claimed again gets a new Workflow object."""
    return parent.id, parent.record.claim.time
