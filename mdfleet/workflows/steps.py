"""The steps of a workflow. A workflow spawns a step whenever it needs an agent to run.

A step is a task of its own, named `PARENT.NAME`, which gets a slot, an account, a budget and recovery like any other.
Its work is submitted to the parent and does not land. After a step is dismissed, the parent absorbs its notes, log and
usage. The parent's record lists each step from just before it is filed until it has been absorbed.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import BadInput
from mdfleet.model import edit, names
from mdfleet.model.record import Record, Relations, WorkflowStep
from mdfleet.model.states import WITH_STEPS, Move, State
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store import actions, drafting
from mdfleet.store.board import Board, Stale
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files


@dataclass(frozen=True)
class WorkflowSteps:
    """The steps of one parent. A workflow reaches this as `context.steps`."""

    board: Board
    parent: TaskFile
    resolved: ResolvedSettings
    actor: str
    may_spawn: bool  # This is False while the fleet is paused or draining.

    def get(self, name: str) -> TaskFile | None:
        task_file = self.board.get(self._id_of(name))
        if task_file and task_file.record.step:
            return task_file
        return None

    def by_name(self) -> dict[str, TaskFile]:
        steps = {}
        for step_id in self._listed_ids():
            task_file = self.board.get(step_id)
            if task_file and task_file.record.step:
                steps[task_file.record.step.name] = task_file
        return steps

    def is_listed(self, name: str) -> bool:
        """Whether the parent still lists a step. A listed step may have no file, as while its last run is ending."""
        return self._id_of(name) in self._listed_ids()

    def all_absorbed(self) -> bool:
        """Whether no step is left, so that the parent's record holds all their runs."""
        return not self._listed_ids()

    def spawn(
        self,
        name: str,
        title: str,
        text: str,
        *,
        base: str,
        keys: edit.Keys,
        env: Mapping[str, str] | None = None,
        read_only: bool = False,
        pinned: bool = False,
        is_review: bool = False,
        commands: tuple[str, ...] = (),
        outputs: tuple[str, ...] = (),
    ) -> bool:
        """File a step that works on the commit `base`. Return False if the workflow must try again later.

        Raises BadInput if the step cannot be a task.
        The step inherits the parent's frontmatter. `keys` override that, and an empty value leaves a key out.
        `env` and the arguments after it are the fields of `WorkflowStep`.
        """
        parent_id = self.parent.id
        step_id = self._id_of(name)
        data = edit.compose(title, text, {**self._inherited_keys(), **keys}).encode(errors="replace")
        step = WorkflowStep(parent_id, name, base, env or {}, read_only, pinned, is_review, commands, outputs)

        with self.board.locked():
            record = reread_parent(self.board, parent_id).record
            # An earlier step of the same name must be absorbed before its id is used again.
            if not self.may_spawn or step_id in record.workflow.steps:
                return False
            if not names.task_id(f"{step_id}.md"):
                raise BadInput(f"the task's id leaves no room for `.{name}`", "Give the task a shorter one.")
            if self.board.get(step_id):
                raise BadInput(f"there is already a task {step_id}", "Rename or delete that one.")
            drafting.validate(load_config(self.board.layout), step_id, data)
            self.board.save_record(parent_id, _with_steps(record, [*record.workflow.steps, step_id]))
            relations = Relations(sponsor=parent_id, depth=record.relations.depth)
            self.board.file(step_id, data, self.actor, title, Record(step=step, relations=relations))
        return True

    def send_back(self, step: TaskFile, why: str, details: str = "") -> None:
        """Return a step's submitted work to its agent to be fixed. This costs the step an attempt."""
        actions.apply(self.board, step, policy.fail_attempt(step.record, self.resolved, why, details), self.actor)

    def hand_back(self, step: TaskFile, base: str, why: str, *details: str) -> None:
        """Have a step's agent go on with its work and its conversation, on top of `base`. This costs no attempt."""
        record = step.record
        assert record.step
        if base != record.step.base:
            record = policy.needing_rebase(replace(record, step=replace(record.step, base=base)))
        actions.apply(self.board, step, policy.send_back(record, why, why, *details), self.actor)

    def restart(self, step: TaskFile, base: str, why: str, details: str) -> None:
        """Have a step done again in a clean worktree on `base`, with a new conversation. This costs no attempt."""
        record = step.record
        assert record.step
        record = replace(
            record,
            step=replace(record.step, base=base),
            claim=replace(record.claim, ref="", worktree=None),
            work=replace(record.work, commit="", summary="", subject=""),
        )
        actions.apply(self.board, step, Transition(Move.HAND_BACK, why, record, (why, details)), self.actor)

    def change_base(self, step: TaskFile, base: str) -> None:
        """Change the commit on which a step that has not started will work."""
        with self.board.locked():
            record = self.board.record(step.id)
            if record.step:
                self.board.save_record(step.id, replace(record, step=replace(record.step, base=base)))

    def dismiss(self, name: str, why: str) -> None:
        """Stop a step if it is running, and take it off the board. Its work stays on its ref."""
        with self.board.locked():
            step = self.get(name)
            if step:
                self.board.move(step, Move.DISMISS, self.actor, why)

    def _id_of(self, name: str) -> str:
        return f"{self.parent.id}.{name}"

    def _listed_ids(self) -> Sequence[str]:
        return self.board.record(self.parent.id).workflow.steps

    def _inherited_keys(self) -> dict[str, Any]:
        task = self.parent.task
        return {
            "priority": str(task.priority),
            "lane": task.lane,
            "paths": task.paths,
            "agent": task.agent,
            "model": task.model,
            "effort": task.effort,
            "check": task.check,
            "repo": task.repo,
            "target": self.parent.record.claim.target,
            "dir": task.dir,
            "timeout": f"{task.timeout:.3f}" if task.timeout else None,
            "attempts": str(self.resolved.attempts),
            "plan": "none",
            "parent": self.parent.id,
            "depends_on": task.depends_on,
        }


def reread_parent(board: Board, parent_id: str) -> TaskFile:
    """Read a parent again. Raise Stale if its workflow is no longer running."""
    parent = board.require(parent_id)
    if parent.state is not State.DOING or parent.record.phase not in WITH_STEPS:
        raise Stale(parent_id)
    return parent


def absorb_dismissed_steps(board: Board, parent_id: str, busy: Collection[str]) -> bool:
    """Move the runs, notes and log of each dismissed step into its parent, and return whether there was any.

    `busy` holds the ids of the tasks that a thread is still working on. This is safe to repeat after a crash.
    """
    absorbed_any = False
    for step_id in board.record(parent_id).workflow.steps:
        with board.locked():
            if step_id in busy or board.get(step_id) or board.record(step_id).state:
                continue
            record = board.record(parent_id)
            runs = {run.started: run for run in (*record.runs, *board.record(step_id).runs)}
            board.save_record(parent_id, replace(record, runs=tuple(runs.values())))

        # No lock is needed here, since the id cannot be used again while the parent lists it.
        _move_notes(board.layout, step_id, parent_id)
        TaskLog(board.layout, parent_id).absorb(TaskLog(board.layout, step_id), step_id)

        with board.locked():
            record = board.record(parent_id)
            others = [other for other in record.workflow.steps if other != step_id]
            board.save_record(parent_id, _with_steps(record, others))
        absorbed_any = True
    return absorbed_any


def _move_notes(layout: Layout, step_id: str, parent_id: str) -> None:
    source = layout.notes / step_id
    destination = layout.notes / parent_id / step_id.removeprefix(f"{parent_id}.")
    for name in files.list_folder(source):
        if name.endswith(".md"):
            os.replace(source / name, layout.make(destination) / name)
    files.remove(source)


def _with_steps(record: Record, step_ids: Sequence[str]) -> Record:
    return replace(record, workflow=replace(record.workflow, steps=tuple(step_ids)))
