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

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.model import edit, frontmatter, markdown, ownership
from mdfleet.model.record import Record, Usage, WorkflowStep
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.task import SCHEMA
from mdfleet.runs import policy
from mdfleet.runs.edit_guard import protected_patterns
from mdfleet.store import actions, spend
from mdfleet.store.board import Board, Stale
from mdfleet.store.reader import TaskFile
from mdfleet.store.task_log import TaskLog
from mdfleet.supervisor.workers import Workers
from mdfleet.system import files


class WorkflowContext:
    """One lead at one moment. Anything here may raise Stale, after which the workflow is simply asked again."""

    def __init__(
        self,
        board: Board,
        lead: TaskFile,
        resolved: ResolvedSettings,
        jobs: Workers,
        should_stop: Callable[[], bool],
        hiring: bool,
    ) -> None:
        self.board, self.lead, self.resolved = board, lead, resolved
        self.hiring = hiring  # False while the fleet is paused or draining
        self._jobs, self._should_stop = jobs, should_stop
        self.by = f"the {lead.task.workflow}"

    @property
    def repo(self) -> Repository:
        return pool_of(self.board.layout, self.lead.record.repo).repo

    def tip(self) -> str:
        return self.repo.tip(self.lead.record.target)

    # What the workflow remembers.

    @property
    def notes(self) -> Path:
        return self.board.layout.make(self.board.layout.notes / self.lead.id)

    def load(self) -> dict[str, Any]:
        return load_state(self.board, self.lead)

    def save(self, state: Mapping[str, Any]) -> None:
        text = json.dumps({**state, "ref": self.lead.record.ref}, indent=1) + "\n"
        self.write(f"{self.lead.task.workflow}.json", text)

    def write(self, name: str, text: str) -> None:
        if files.read_text(self.notes / name) != text:
            files.atomic_write(self.notes / name, text)

    def progress(self, line: str) -> None:
        """What `tasks` shows for the lead."""
        self.board.update(self.lead.id, summary=line)

    # Members.

    def member(self, name: str) -> TaskFile | None:
        task_file = self.board.get(f"{self.lead.id}.{name}")
        return task_file if task_file and task_file.record.member else None

    def members(self) -> dict[str, TaskFile]:
        found = filter(None, map(self.board.get, self.board.record(self.lead.id).members))
        return {task_file.record.member.name: task_file for task_file in found if task_file.record.member}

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
        inherited |= {"model": task.model, "check": task.check, "repo": task.repo, "target": lead.record.target}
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
            if not self.hiring or task_id in record.members:  # its namesake has yet to be folded in
                return False
            actions.validate(load_config(board.layout), task_id, data)
            board.update(lead.id, members=(*record.members, task_id))
            board.file(task_id, data, self.by, title, Record(member=member, sponsor=lead.id, depth=record.depth))
        return True

    def send_back(self, member: TaskFile, why: str, details: str = "") -> None:
        """Give submitted work back to be mended, as a failed attempt."""
        policy.setback(member.record, self.resolved, why, details).apply(self.board, member, self.by)

    def start_over(self, member: TaskFile, base: str, why: str, details: str) -> None:
        """Have a member do its work again at no cost: in a clean worktree on `base`, and a new conversation."""
        assert member.record.member
        changes = {"member": replace(member.record.member, base=base), "ref": "", "work": "", "worktree": None}
        changes |= {"summary": "", "subject": ""}
        policy.Transition(Move.HAND_BACK, why, (why, details), changes=changes).apply(self.board, member, self.by)

    def dismiss(self, name: str, why: str) -> None:
        """Stop a member if it runs, and take it off the board. Its work stays on its ref."""
        with self.board.locked():
            if member := self.member(name):
                self.board.move(member, Move.DISMISS, self.by, why)

    def objection(self, base: str, commit: str, shared: Sequence[str] = ()) -> str | None:
        """Why the gate at landing would refuse a member's work."""
        record = self.lead.record
        paths = [change.path for change in self.repo.changes(base, commit)]
        protected = protected_patterns(self.board, record.repo, self.resolved.settings)
        if outside := ownership.violations(paths, record.owns, shared, protected):
            return f"it changed {words.listing(outside)}, outside its paths"
        marked = self.repo.conflict_markers(base, commit)
        return f"it left conflict markers in {words.listing(marked)}" if marked else None

    def spent(self) -> Usage:
        return spend.sponsored(self.board, self.lead.id)

    def over_budget(self) -> bool:
        return self.resolved.budget is not None and self.spent().exhausts(self.resolved.budget)

    # Work that takes time.

    def in_background(self, name: str, work: Callable[[], None]) -> None:
        """Start `work` in a thread, unless it is going already. The workflow is asked again when it ends."""
        self._jobs.start(f"{name} of {self.lead.id}", work)

    def called_off(self) -> bool:
        record = self.board.record(self.lead.id)
        return self._should_stop() or record.phase is not Phase.LEADING or record.claimed != self.lead.record.claimed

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
            self.board.move(self._current(), Move.PARK, self.by, why, awaits=tuple(tasks))

    def hand_in(self, tree: str, base: str, summary: str, **changes: Any) -> None:
        """Put the difference from `base` to `tree` in the merge queue. If it comes back, an agent takes it on."""
        work = self.repo.scratch_commit(f"{tree}^{{tree}}", [base], summary)
        self.repo.set_ref(self.lead.record.ref, work)
        taken = () if self.resolved.owns else tuple(change.path for change in self.repo.changes(base, work))
        with self.board.locked():
            lead = self._current()
            transition = policy.hand_in(lead.record, summary, time.time())
            ours = {"work": work, "led": True, "taken": taken, "told": markdown.fingerprint(lead.text())}
            replace(transition, changes={**transition.changes, **ours, **changes}).apply(self.board, lead, self.by)

    def _current(self) -> TaskFile:
        lead = self.board.require(self.lead.id)
        if lead.state is not State.DOING or lead.record.phase is not Phase.LEADING:
            raise Stale(lead.id)
        return lead


def load_state(board: Board, lead: TaskFile) -> dict[str, Any]:
    """What a workflow last saved. A task that is run again starts with nothing."""
    state = files.read_json(board.layout.notes / lead.id / f"{lead.task.workflow}.json")
    return state if state.pop("ref", None) == lead.record.ref else {}


def fold(board: Board, lead_id: str, busy: Collection[str]) -> None:
    """Move what dismissed members leave into their lead. Each step is safe to repeat."""
    layout = board.layout
    for task_id in board.record(lead_id).members:
        with board.locked():
            if task_id in busy or board.get(task_id) or board.record(task_id).state:
                continue
            record, folder = board.record(lead_id), layout.notes / task_id
            runs = {run.started: run for run in (*record.runs, *board.record(task_id).runs)}
            board.update(lead_id, runs=tuple(runs.values()))
            for name in files.names_in(folder):
                if name.endswith(".md"):
                    os.replace(folder / name, layout.make(layout.notes / lead_id / task_id[len(lead_id) + 1 :]) / name)
            files.remove(folder)
            TaskLog(layout, lead_id).absorb(TaskLog(layout, task_id), task_id)
            board.update(lead_id, members=tuple(other for other in record.members if other != task_id))
            board.moves += 1  # so that the workflow is asked again
