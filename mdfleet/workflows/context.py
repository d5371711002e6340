"""What a workflow can do: have runs made by the ordinary scheduler, ask a person, and hand its result in.

A workflow's task is the *lead*. It stays in `doing/`, holds the paths and takes no slot. Each run is a *member*:
a task of its own, named `LEAD.NAME`, that gets slots, accounts, budgets and recovery like any other. A member's work is
submitted to the lead instead of landing. Once dismissed, its notes, log and usage become the lead's.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.landing.gates.protocol import ProposedCommit
from mdfleet.landing.gates.registry import objection_to_step
from mdfleet.model import edit, frontmatter, markdown
from mdfleet.model.record import Record, Relations, WorkflowStep
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.task import SCHEMA
from mdfleet.model.transition import Transition
from mdfleet.model.usage import Usage
from mdfleet.runs import policy
from mdfleet.store import actions, spend
from mdfleet.store.board import Board, Stale
from mdfleet.store.reader import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.system import files
from mdfleet.workflows.protocol import WorkflowHost


class WorkflowContext:
    """One lead at one moment. Anything here may raise Stale, after which the workflow is simply asked again."""

    def __init__(
        self, board: Board, lead: TaskFile, resolved: ResolvedSettings, host: WorkflowHost, hiring: bool
    ) -> None:
        self.board, self.lead, self.resolved = board, lead, resolved
        self.hiring = hiring  # False while the fleet is paused or draining
        self._host = host
        self.by = f"the {lead.task.workflow}"

    @property
    def repo(self) -> Repository:
        return pool_of(self.board.layout, self.lead.record.claim.repo).repo

    def tip(self) -> str:
        return self.repo.tip(self.lead.record.claim.target)

    # What the workflow remembers.

    @property
    def notes(self) -> Path:
        return self.board.layout.make(self.board.layout.notes / self.lead.id)

    def load(self) -> dict[str, Any]:
        return load_state(self.board, self.lead)

    def save(self, state: Mapping[str, Any]) -> None:
        text = json.dumps({**state, "ref": self.lead.record.claim.ref}, indent=1) + "\n"
        self.write(f"{self.lead.task.workflow}.json", text)

    def write(self, name: str, text: str) -> None:
        if files.read_text(self.notes / name) != text:
            files.atomic_write(self.notes / name, text)

    def progress(self, line: str) -> None:
        """What `tasks` shows for the lead."""
        with self.board.locked():
            record = self.board.record(self.lead.id)
            self.board.save_record(self.lead.id, replace(record, work=replace(record.work, summary=line)))

    def look_again(self) -> None:
        self._host.look_again()

    # Members.

    def member(self, name: str) -> TaskFile | None:
        task_file = self.board.get(f"{self.lead.id}.{name}")
        return task_file if task_file and task_file.record.step else None

    def members(self) -> dict[str, TaskFile]:
        found = filter(None, map(self.board.get, self.board.record(self.lead.id).workflow.steps))
        return {task_file.record.step.name: task_file for task_file in found if task_file.record.step}

    def hire(self, member: WorkflowStep, title: str, text: str, keys: edit.Keys | None = None) -> bool:
        """File a member, which takes after the lead but for `keys`. False if it is too early: ask again."""
        board, lead, task = self.board, self.lead, self.lead.task
        task_id = f"{lead.id}.{member.name}"
        inherited: dict[str, Any] = {
            "priority": str(task.priority),
            "lane": task.lane,
            "paths": task.paths,
            "agent": task.agent,
        }
        inherited |= {"model": task.model, "check": task.check, "repo": task.repo, "target": lead.record.claim.target}
        inherited |= {
            "dir": task.dir,
            "timeout": task.timeout and f"{task.timeout:.3f}",
            "attempts": str(self.resolved.attempts),
        }
        inherited |= {"plan": "none", "parent": lead.id, "depends_on": task.depends_on}
        data = edit.compose(title, text, {k: v for k, v in {**inherited, **(keys or {})}.items() if v}).encode(
            errors="replace"
        )
        with board.locked():
            record = self._current().record
            if not self.hiring or task_id in record.workflow.steps:  # its namesake has yet to be folded in
                return False
            actions.validate(load_config(board.layout), task_id, data)
            steps = (*record.workflow.steps, task_id)
            board.save_record(lead.id, replace(record, workflow=replace(record.workflow, steps=steps)))
            relations = Relations(sponsor=lead.id, depth=record.relations.depth)
            board.file(task_id, data, self.by, title, Record(step=member, relations=relations))
        return True

    def send_back(self, member: TaskFile, why: str, details: str = "") -> None:
        """Give submitted work back to be mended, as a failed attempt."""
        actions.apply(self.board, member, policy.fail_attempt(member.record, self.resolved, why, details), self.by)

    def start_over(self, member: TaskFile, base: str, why: str, details: str) -> None:
        """Have a member do its work again at no cost: in a clean worktree on `base`, and a new conversation."""
        record = member.record
        assert record.step
        record = replace(
            record,
            step=replace(record.step, base=base),
            claim=replace(record.claim, ref="", worktree=None),
            work=replace(record.work, commit="", summary="", subject=""),
        )
        actions.apply(self.board, member, Transition(Move.HAND_BACK, why, record, (why, details)), self.by)

    def rebase_step(self, member: TaskFile, base: str) -> None:
        """Change the commit on which a step that has not started will work."""
        with self.board.locked():
            record = self.board.record(member.id)
            if record.step:
                self.board.save_record(member.id, replace(record, step=replace(record.step, base=base)))

    def dismiss(self, name: str, why: str) -> None:
        """Stop a member if it runs, and take it off the board. Its work stays on its ref."""
        with self.board.locked():
            if member := self.member(name):
                self.board.move(member, Move.DISMISS, self.by, why)

    def objection(self, base: str, commit: str, shared: Sequence[str] = ()) -> str | None:
        """Why the gate at landing would refuse a member's work."""
        resolved = replace(self.resolved, settings=replace(self.resolved.settings, shared=tuple(shared)))
        return objection_to_step(ProposedCommit(self.board.layout, self.lead, resolved, base, commit))

    def spent(self) -> Usage:
        return spend.sponsored(self.board, self.lead.id)

    def over_budget(self) -> bool:
        return self.resolved.budget is not None and self.spent().exhausts(self.resolved.budget)

    # Work that takes time.

    def in_background(self, name: str, work: Callable[[], None]) -> None:
        """Start `work` in a thread, unless it is going already. The workflow is asked again when it ends."""
        self._host.start_worker(f"{name} of {self.lead.id}", work)

    def called_off(self) -> bool:
        record = self.board.record(self.lead.id)
        return (
            self._host.is_stopping()
            or record.phase is not Phase.WORKFLOW
            or record.claim.time != self.lead.record.claim.time
        )

    # The lead's own moves. After each, the workflow's step must return.

    def instructions(self) -> str:
        """What the person wrote: the text without frontmatter, and any notes sent since."""
        text = self.lead.text()
        notes = [part.text for part in markdown.sections(text) if part.name == "Message"]
        return "\n\n".join([frontmatter.read(markdown.head(text), SCHEMA)[2].strip(), *notes]).strip()

    def answer(self) -> str:
        """To the last question. Empty if the file was moved back without one."""
        return markdown.exchange(self.lead.text())[1]

    def ask(self, question: str, *details: str, options: Sequence[str] = (), kind: Block = Block.DECISION) -> None:
        with self.board.locked():
            actions.block(self.board, self._current(), kind, self.by, question, *details, options=options)

    def wait_for(self, tasks: Sequence[str], why: str) -> None:
        """Park the lead until these tasks are done."""
        with self.board.locked():
            lead = self._current()
            relations = replace(lead.record.relations, awaits=tuple(tasks))
            self.board.move(lead, Move.PARK, self.by, why, record=replace(lead.record, relations=relations))

    def hand_in(self, tree: str, base: str, summary: str, adjust: Callable[[Record], Record] | None = None) -> None:
        """Put the difference from `base` to `tree` in the merge queue. If it comes back, an agent takes it on."""
        work = self.repo.scratch_commit(f"{tree}^{{tree}}", [base], summary)
        self.repo.set_ref(self.lead.record.claim.ref, work)
        taken = () if self.resolved.owns else tuple(change.path for change in self.repo.changes(base, work))
        with self.board.locked():
            lead = self._current()
            transition = policy.hand_in(lead.record, summary, time.time())
            record = transition.record
            record = replace(
                record,
                work=replace(record.work, commit=work, instructions=markdown.fingerprint(lead.text())),
                claim=replace(record.claim, taken=taken),
                workflow=replace(record.workflow, finished=True),
            )
            if adjust:
                record = adjust(record)
            actions.apply(self.board, lead, replace(transition, record=record), self.by)

    def _current(self) -> TaskFile:
        lead = self.board.require(self.lead.id)
        if lead.state is not State.DOING or lead.record.phase is not Phase.WORKFLOW:
            raise Stale(lead.id)
        return lead


def load_state(board: Board, lead: TaskFile) -> dict[str, Any]:
    """What a workflow last saved. A task that is run again starts with nothing."""
    state = files.read_json(board.layout.notes / lead.id / f"{lead.task.workflow}.json")
    return state if state.pop("ref", None) == lead.record.claim.ref else {}


def fold(board: Board, lead_id: str, busy: Collection[str]) -> bool:
    """Move what dismissed members leave into their lead, and return whether there were any. Safe to repeat."""
    layout = board.layout
    folded = False
    for task_id in board.record(lead_id).workflow.steps:
        with board.locked():
            if task_id in busy or board.get(task_id) or board.record(task_id).state:
                continue
            record = board.record(lead_id)
            runs = {run.started: run for run in (*record.runs, *board.record(task_id).runs)}
            board.save_record(lead_id, replace(record, runs=tuple(runs.values())))
        # No lock is needed here, since the id cannot be used again while the parent lists it.
        folder = layout.notes / task_id
        for name in files.names_in(folder):
            if name.endswith(".md"):
                os.replace(folder / name, layout.make(layout.notes / lead_id / task_id[len(lead_id) + 1 :]) / name)
        files.remove(folder)
        TaskLog(layout, lead_id).absorb(TaskLog(layout, task_id), task_id)
        with board.locked():
            record = board.record(lead_id)
            steps = tuple(other for other in record.workflow.steps if other != task_id)
            board.save_record(lead_id, replace(record, workflow=replace(record.workflow, steps=steps)))
        folded = True
    return folded
