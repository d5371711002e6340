"""The interface that a workflow is written against.

A workflow's own task is the *parent*. It stays in `doing/`, holds the paths and takes no slot. Through its context it
saves its state, spawns steps (see `steps.py`), asks the user questions and hands in its result.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.landing.gates.protocol import ProposedCommit
from mdfleet.landing.gates.registry import objection_to_step
from mdfleet.model import frontmatter, markdown
from mdfleet.model.record import Record
from mdfleet.model.states import Block, Move, Phase
from mdfleet.model.task import SCHEMA
from mdfleet.model.usage import Usage
from mdfleet.runs import policy
from mdfleet.store import actions, spend
from mdfleet.store.board import Board, Stale
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files
from mdfleet.workflows.protocol import WorkflowHost
from mdfleet.workflows.steps import WorkflowSteps, reread_parent

StateT = TypeVar("StateT", bound=msgspec.Struct)


class WorkflowContext:
    """One parent task, as it was when the supervisor last read the board.

    Any method may raise Stale. The driver then advances the workflow again, with a new context.
    """

    def __init__(
        self, board: Board, parent: TaskFile, resolved: ResolvedSettings, host: WorkflowHost, may_spawn: bool
    ) -> None:
        self.board = board
        self.parent = parent
        self.resolved = resolved
        self.actor = f"the {parent.task.workflow}"  # The audit trail gives this name for the workflow's moves.
        self.steps = WorkflowSteps(board, parent, resolved, self.actor, may_spawn)
        self._host = host

    # The repository.

    @property
    def repo(self) -> Repository:
        return pool_of(self.board.layout, self.parent.record.claim.repo).repo

    def target_tip(self) -> str:
        return self.repo.tip(self.parent.record.claim.target)

    def objection(self, base: str, commit: str, shared: Sequence[str]) -> str | None:
        """Say why landing would refuse a step's work, if it would. The step may change the `shared` paths too."""
        resolved = replace(self.resolved, settings=replace(self.resolved.settings, shared=tuple(shared)))
        return objection_to_step(ProposedCommit(self.board.layout, self.parent, resolved, base, commit))

    # State and notes.

    @property
    def notes(self) -> Path:
        return self.board.layout.make(self.board.layout.notes / self.parent.id)

    def load_state(self, shape: type[StateT]) -> StateT | None:
        saved = load_state(self.board.layout, self.parent)
        if not saved:
            return None
        return msgspec.convert(saved, shape)

    def save_state(self, state: msgspec.Struct) -> None:
        stored = {**msgspec.to_builtins(state), "ref": self.parent.record.claim.ref}
        self.write_note(_state_file_name(self.parent), json.dumps(stored, indent=1) + "\n")

    def write_note(self, name: str, text: str) -> None:
        path = self.notes / name
        if files.read_text(path) != text:
            files.atomic_write(path, text)

    def show_progress(self, line: str) -> None:
        """Set the line that `mdfleet tasks` shows for the parent."""
        with self.board.locked():
            record = self.board.record(self.parent.id)
            self.board.save_record(self.parent.id, replace(record, work=replace(record.work, summary=line)))

    # The budget, which the parent shares with its steps and with the tasks that it files.

    def usage(self) -> Usage:
        return spend.workflow_usage(self.board, self.parent.id)

    def is_over_budget(self) -> bool:
        return self.resolved.budget is not None and self.usage().exhausts(self.resolved.budget)

    # Work that takes time.

    def run_in_background(self, name: str, work: Callable[[], None]) -> None:
        """Start `work` in a thread, unless work of this name is running. The workflow is advanced when it ends."""
        self._host.start_worker(f"{name} of {self.parent.id}", work, self.parent.id)

    def is_cancelled(self) -> bool:
        """Whether background work must stop, because the supervisor is stopping or the parent has been moved."""
        record = self.board.record(self.parent.id)
        claimed_again = record.claim.time != self.parent.record.claim.time
        return self._host.is_stopping() or record.phase is not Phase.WORKFLOW or claimed_again

    def advance_again(self) -> None:
        """Have the workflow advanced once more, although no task has moved."""
        self._host.look_again()

    # What the user wrote.

    def instructions(self) -> str:
        """The task's text without its frontmatter, followed by any messages that the user has sent since."""
        text = self.parent.text()
        body = frontmatter.read_body(markdown.without_sections(text), SCHEMA).strip()
        messages = [section.text for section in markdown.sections(text) if section.name == "Message"]
        return "\n\n".join([body, *messages]).strip()

    def questions(self) -> list[str]:
        """The text of each question in the task's file, oldest first."""
        return [section.text for section in markdown.sections(self.parent.text()) if section.name == "Question"]

    # The parent's own moves. After any of these, the workflow's `advance` must return.

    def ask(self, question: str, *details: str, options: Sequence[str] = (), kind: Block = Block.DECISION) -> None:
        """Block the parent until the user answers."""
        with self.board.locked():
            parent = reread_parent(self.board, self.parent.id)
            actions.block(self.board, parent, kind, self.actor, question, *details, options=options)

    def wait_for(self, task_ids: Sequence[str], why: str) -> None:
        """Park the parent until these tasks are done."""
        with self.board.locked():
            parent = reread_parent(self.board, self.parent.id)
            relations = replace(parent.record.relations, awaits=tuple(task_ids))
            self.board.move(parent, Move.PARK, self.actor, why, record=replace(parent.record, relations=relations))

    def hand_in(self, result: str, base: str, summary: str, adjust: Callable[[Record], Record] | None = None) -> None:
        """Put the difference from the commit `base` to the commit `result` in the merge queue.

        If the merge queue sends the work back, an agent takes the parent on as an ordinary task. `adjust` may change
        the parent's record as part of the same move.
        """
        commit = self.repo.scratch_commit(f"{result}^{{tree}}", [base], summary)
        self.repo.set_ref(self.parent.record.claim.ref, commit)
        # A parent that owns no paths takes the files that it changed.
        taken: tuple[str, ...] = ()
        if not self.resolved.owns:
            taken = tuple(change.path for change in self.repo.changes(base, commit))

        with self.board.locked():
            parent = reread_parent(self.board, self.parent.id)
            if parent.record.workflow.drops:
                raise Stale(parent.id)  # The user has just asked for a part of the result to be left out.
            transition = policy.hand_in(parent.record, summary, time.time())
            record = transition.record
            record = replace(
                record,
                work=replace(record.work, commit=commit, instructions=markdown.fingerprint(parent.text())),
                claim=replace(record.claim, taken=taken),
                workflow=replace(record.workflow, finished=True),
            )
            if adjust:
                record = adjust(record)
            actions.apply(self.board, parent, replace(transition, record=record), self.actor)


def load_state(layout: Layout, parent: TaskFile) -> dict[str, Any]:
    """Read what a workflow last saved. It has the key `ref`, which is that of the claim that saved it.

    A task that is run again has a new ref, and so starts with no state. Only an experiment goes on with its history.
    """
    refs = [parent.record.claim.ref]
    if parent.task.experiment:
        refs += parent.record.workflow.earlier_refs
    saved = files.read_json(layout.notes / parent.id / _state_file_name(parent))
    if saved.get("ref") not in refs:
        return {}
    return saved


def _state_file_name(parent: TaskFile) -> str:
    return f"{parent.task.workflow}.json"
