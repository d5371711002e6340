"""Tasks as the commands show them. The keys of `describe` are public."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model.ownership import PathLock, landing_blockers
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Block, Phase, State
from mdfleet.model.usage import totals
from mdfleet.store import control, lazy_scan, spend, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_log import LiveRun

Json = dict[str, Any]


def describe(board: Board, task_file: TaskFile) -> Json:
    """One task, without reading all the others."""
    return View(board, snapshot=lazy_scan.around(board, task_file)).describe(task_file)


def first_ready(board: Board, limit: int | None) -> tuple[View, list[TaskFile]]:
    """The tasks that could start, with a view that has read little more than those."""
    for snapshot, front in lazy_scan.from_the_front(board, sys.maxsize if limit is None else limit):
        view = View(board, snapshot=snapshot)
        ready = [task_file for task_file in view.unfinished() if task_file.id in front and view.is_ready(task_file)]
        if limit is not None and len(ready) >= limit:
            break
    return view, ready[:limit]


class View:
    def __init__(
        self, board: Board, holds: Mapping[str, str] | None = None, snapshot: BoardSnapshot | None = None
    ) -> None:
        self.board = board
        self.snapshot = snapshot or lazy_scan.whole(board)
        self.supervisor = supervisor_status.read(board.layout)
        for task_id, why in (self.supervisor.holds if self.supervisor else holds or {}).items():
            self.snapshot.waits.setdefault(task_id, Wait(why))
        self.holders = board.holders()
        self._free = set(self.snapshot.line_up().free)

    def unfinished(self) -> list[TaskFile]:
        return self.snapshot.order

    def finished(self) -> list[TaskFile]:
        found = filter(None, map(self.board.get, self.snapshot.scan.done))
        return sorted(
            (task_file for task_file in found if task_file.state is State.DONE),
            key=lambda e: (e.record.work.handed_in or e.modified, e.id),
        )

    def is_ready(self, task_file: TaskFile) -> bool:
        return task_file.state is State.TODO and task_file.id in self._free

    def describe(self, task_file: TaskFile) -> Json:
        task, record, now = task_file.task, task_file.record, self.snapshot.now
        resolved = self.snapshot.resolved.get(task_file.id)
        if resolved is None and not task_file.error:
            with contextlib.suppress(BadInput):
                resolved = self.snapshot.config.resolve(task)
        doing, done = task_file.state is State.DOING, task_file.state is State.DONE
        live = LiveRun.load(self.board.layout, task_file.id) if record.phase is Phase.RUNNING else None
        runs = record.runs
        if live and not any(run.started == live.run.started for run in runs):
            runs = (*runs, live.run)
        usage = spend.sponsored(self.board, task_file.id) if task.workflow else totals(runs)
        agent, model = (resolved.agent.name, resolved.model) if resolved else (task.agent, task.model)
        if runs and (task_file.state is not State.TODO or runs[-1].agent == agent):
            agent, model = runs[-1].agent, model if model and runs[-1].agent == agent else runs[-1].model
        wait = self.wait(task_file)
        return {
            "id": task_file.id,
            "title": task.title,
            "state": task_file.state.value,
            "priority": task.priority,
            "depends_on": list(task.depends_on),
            "lane": task.lane,
            "paths": list(task.paths),
            "labels": list(task.labels),
            "agent": agent,
            "model": model,
            "ready": self.is_ready(task_file),
            "waiting_for": list(wait.tasks or [wait.why]) if wait else [],
            "question": (record.question.text or task_file.question) if task_file.state is State.BLOCKED else None,
            "tokens": usage.tokens,
            "cost_usd": usage.cost_usd,
            "commit": record.landing.commit if done else None,
            "worktree": None if done else record.claim.worktree,
            "status": self._status(task_file, wait, live),
            "phase": record.phase if doing else None,
            "options": list(record.question.options),
            "parent": task.parent,
            "workflow": task.workflow,
            "repo": record.claim.repo or (resolved and resolved.repo),
            "target": record.claim.target or (resolved and resolved.target),
            "branch": record.landing.branch if done else None,
            "summary": record.work.summary or None,
            "claimed_by": record.claim.person if doing else None,
            "runs": len(runs),
            "failures": record.attempts.failures,
            "elapsed_seconds": round(sum(r.seconds for r in record.runs) + (now - live.run.started if live else 0), 1)
            if runs
            else None,
            "idle_seconds": round(max(now - live.active, 0), 1) if live else None,
            "context_tokens": usage.context,
            "context_window": usage.window,
            "cost_is_estimate": usage.estimated,
            "file": None if RunFolder.current() else str(task_file.path),  # it would lead an agent to the main checkout
        }

    def wait(self, task_file: TaskFile) -> Wait | None:
        landing = task_file.state is State.DOING and task_file.record.phase is Phase.LANDING
        blockers = landing_blockers(PathLock.of(task_file.id, task_file.record), self.holders) if landing else []
        if names := tuple(holder.task for holder in blockers):
            return Wait(f"lands after {words.listing(names)}, which holds its files", names, for_paths=True)
        return self.snapshot.waits.get(task_file.id) if task_file.state in (State.TODO, State.DOING) else None

    def _status(self, task_file: TaskFile, wait: Wait | None, live: LiveRun | None) -> str:
        record = task_file.record
        if wait:
            return wait.why
        if task_file.state is State.BLOCKED:
            if task_file.error and task_file.question is None and record.question.kind is not Block.BROKEN:
                return f"no answer can be read from its file: {task_file.error}"
            answered = task_file.answer and record.state in (None, State.BLOCKED)
            return "answered" if answered else words.one_line(record.question.text or task_file.question or "paused")
        if task_file.state is State.DONE:
            if record.landing.undone_by:
                return f"undone by {record.landing.undone_by}"
            return (
                f"{record.landing.commit[:10]} on {record.landing.branch or record.claim.target}"
                if record.landing.commit
                else "no commit"
            )
        if record.phase is Phase.BY_HAND:
            came_back = record.work.handed_in > record.claim.time
            return f"claimed by {record.claim.person}" + (
                "; it did not land, and its file says why" if came_back else ""
            )
        if not self.supervisor and (paused_by := control.read(self.board.layout).paused_by):
            return f"paused by {paused_by}; `mdfleet resume` lets it go on"
        if not self.supervisor:
            return "ready" if task_file.state is State.TODO else "goes on with the next `mdfleet run`"
        if record.phase in (Phase.WORKFLOW, Phase.SUBMITTED):
            return record.work.summary.partition("\n")[0] if record.phase is Phase.WORKFLOW else "being judged"
        if task_file.state is State.DOING and record.phase is not Phase.QUEUED:
            return "landing" if record.phase is Phase.LANDING else (live and live.action) or "starting"
        return "ready; waits for a free slot"
