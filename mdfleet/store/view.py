"""Describes tasks for users: what each is doing or waiting for, and what it has used.

The keys that `describe` returns are public. They are the JSON of a task, and the fields of `mdfleet.TaskInfo`.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from mdfleet import words
from mdfleet.config.resolved import QueueConfig, ResolvedSettings
from mdfleet.config.settings import Settings
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.ownership import PathLock, landing_blockers
from mdfleet.model.record import Record
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Block, Phase, State
from mdfleet.model.usage import RunRecord, totals
from mdfleet.store import control, lazy_scan, red_target, spend, supervisor_status
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.merge_progress import Place, Stage
from mdfleet.store.questions import question_id
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.store.task_log import LiveRun

EMPTY_STATUS = "empty; it starts once it has text"

Json = dict[str, Any]


def describe(board: Board, task_file: TaskFile) -> Json:
    """Describe one task, reading only the other tasks that bear on it."""
    return View(board, snapshot=lazy_scan.snapshot_for(board, task_file)).describe(task_file)


def without_settings(board: Board) -> View:
    """View a queue whose settings cannot be read. No agent is known, so no task is shown as ready or with defaults."""
    config = QueueConfig(Settings(agent=""), lanes={}, project=None)
    return View(board, snapshot=BoardSnapshot(board, config=config))


def first_ready(board: Board, limit: int | None) -> tuple[View, list[TaskFile]]:
    """Return the tasks that could start now, and a view that has read little more than those tasks."""
    wanted = sys.maxsize if limit is None else limit
    for snapshot, front in lazy_scan.deepening_snapshots(board, wanted):
        view = View(board, snapshot=snapshot)
        ready = [task_file for task_file in view.unfinished() if task_file.id in front and view.is_ready(task_file)]
        if len(ready) >= wanted:
            break
    return view, ready[:limit]


def block_kind(task_file: TaskFile) -> Block | None:
    """Tell why a task is blocked. A file that a user has just moved to `blocked/` has no kind in its record yet."""
    if task_file.state is not State.BLOCKED:
        return None
    if task_file.record.question.kind:
        return task_file.record.question.kind
    return Block.QUESTION if task_file.question else Block.PAUSED


def pull_request_status(record: Record) -> str:
    """Say what a task in the phase `pull request` waits for."""
    pull = record.pull_request
    if pull.stage == "due":
        return "checked; waits for its turn to open a pull request (max_open_prs)"
    if not pull.is_sent:
        return f"checked; waits to be pushed to {pull.url or 'a new pull request'}"
    return f"{pull.url} waits for {pull.waits_for}"


def awaiting_after_land(board: Board) -> list[str]:
    """Return the ids of the done tasks whose `after_land` has yet to succeed."""
    started = {folder.task_id for folder in RunFolder.all(board.layout)}
    due = [task_id for task_id in started if board.record(task_id).landing.after_land_due]
    return [task_id for task_id in due if board.record(task_id).state is State.DONE]


def runs_today(board: Board) -> list[RunRecord]:
    midnight, _ = spend.day_bounds(time.time())
    return [run for _, run in spend.runs_since(board, midnight)]


class View:
    """The queue at one moment, together with what its supervisor knows.

    `holds` says why tasks wait. It is used only when no other process is supervising.
    """

    def __init__(
        self, board: Board, holds: Mapping[str, str] | None = None, snapshot: BoardSnapshot | None = None
    ) -> None:
        self.board = board
        self.snapshot = snapshot or lazy_scan.full_snapshot(board)
        self.supervisor = supervisor_status.read(board.layout)
        if self.supervisor:
            holds = self.supervisor.holds
        for task_id, why in (holds or {}).items():
            self.snapshot.waits.setdefault(task_id, Wait(why))
        self.holders = board.holders()
        self._free = set(self.snapshot.assign_paths().free)

    def unfinished(self) -> list[TaskFile]:
        """Return the unfinished tasks in scheduling order."""
        return self.snapshot.order

    def finished(self) -> list[TaskFile]:
        """Read the finished tasks, and return them oldest first."""
        found = []
        for task_id in self.snapshot.scan.done:
            task_file = self.board.get(task_id)
            if task_file and task_file.state is State.DONE:
                found.append(task_file)
        return sorted(found, key=lambda done: (done.record.work.handed_in or done.modified, done.id))

    def is_ready(self, task_file: TaskFile) -> bool:
        return task_file.state is State.TODO and task_file.id in self._free

    def wait(self, task_file: TaskFile) -> Wait | None:
        """Tell what the task waits for, if it is in `todo/` or `doing/`."""
        if task_file.state is State.DOING and task_file.record.phase is Phase.LANDING:
            blockers = landing_blockers(PathLock.of(task_file.id, task_file.record), self.holders)
            if blockers:
                ids = tuple(blocker.task for blocker in blockers)
                return Wait(f"lands after {words.listing(ids)}, which holds its files", ids, for_paths=True)
        if task_file.state in (State.TODO, State.DOING):
            return self.snapshot.waits.get(task_file.id)
        return None

    def place(self, task_file: TaskFile) -> Place | None:
        """Tell where the task stands in its merge queue. Only a supervisor that is running knows that."""
        if self.supervisor and task_file.state is State.DOING and task_file.record.phase is Phase.LANDING:
            return self.supervisor.places.get(task_file.id)
        return None

    def is_behind_red_target(self, task_file: TaskFile) -> bool:
        """Whether the task's work was parked because the check fails on the target, which has not moved since."""
        record = task_file.record
        if not record.work.commit or record.work.commit not in self._red_targets:
            return False
        try:
            tip = pool_of(self.board.layout, record.claim.repo).repo.tip(record.claim.target)
        except MdfleetError:
            return False
        return record.landing.ready and tip == self._red_targets[record.work.commit].tip

    @cached_property
    def _red_targets(self) -> dict[str, red_target.TargetFailure]:
        return red_target.read(self.board.layout)

    def describe(self, task_file: TaskFile) -> Json:
        task = task_file.task
        record = task_file.record
        resolved = self._resolved_settings(task_file)
        live = None
        if record.phase is Phase.RUNNING:
            live = LiveRun.load(self.board.layout, task_file.id)
        runs = _runs_with_live(record, live)
        usage = spend.workflow_usage(self.board, task_file.id) if task.workflow else totals(runs)
        agent, model = _agent_and_model(task_file, resolved, runs)
        wait = self.wait(task_file)

        described: Json = {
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
            "waiting_for": [],
            "question": None,
            "tokens": usage.tokens,
            "cost_usd": usage.cost_usd,
            "commit": None,
            "worktree": record.claim.worktree,
            "status": self._waiting_status(task_file, wait) if wait else self._status(task_file, live),
            "phase": None,
            "options": list(record.question.options),
            "parent": task.parent,
            "workflow": task.workflow,
            "repo": record.claim.repo or (resolved and resolved.repo),
            "target": record.claim.target or (resolved and resolved.target),
            "branch": None,
            "summary": record.work.summary or None,
            "claimed_by": None,
            "runs": len(runs),
            "failures": record.attempts.failures,
            "elapsed_seconds": None,
            "idle_seconds": None,
            "context_tokens": usage.context,
            "context_window": usage.window,
            "cost_is_estimate": usage.estimated,
            "file": None,
            "question_id": question_id(self.board.layout, task_file),
            "place": self.place(task_file),
            "pull_request": record.pull_request.url or None,
        }
        described.update(_fields_of_state(task_file))
        if wait:
            described["waiting_for"] = list(wait.tasks or [wait.why])
        if runs:
            described.update(self._times(record, live))
        if not RunFolder.current():  # The file's path would lead an agent to the main checkout.
            described["file"] = str(task_file.path)
        return described

    def _resolved_settings(self, task_file: TaskFile) -> ResolvedSettings | None:
        resolved = self.snapshot.resolved.get(task_file.id)
        if resolved is not None or task_file.error:
            return resolved
        try:
            return self.snapshot.config.resolve(task_file.effective_task)
        except BadInput:
            return None

    def _times(self, record: Record, live: LiveRun | None) -> Json:
        elapsed = sum(run.seconds for run in record.runs)
        if live is None:
            return {"elapsed_seconds": round(elapsed, 1)}
        now = self.snapshot.now
        return {
            "elapsed_seconds": round(elapsed + now - live.run.started, 1),
            "idle_seconds": round(max(now - live.active, 0), 1),
        }

    def _status(self, task_file: TaskFile, live: LiveRun | None) -> str:
        """Say in one line what a task that waits for nothing is doing."""
        record = task_file.record
        if task_file.state is State.TODO and task_file.empty:
            return EMPTY_STATUS
        if task_file.state is State.BLOCKED:
            return _blocked_status(task_file)
        if task_file.state is State.DONE:
            return _done_status(record)
        if record.phase is Phase.BY_HAND:
            return _claimed_status(record)
        if task_file.state is State.DOING and record.phase is Phase.PULL_REQUEST:
            return pull_request_status(record)
        if record.phase is Phase.REVIEW:
            for step_id in record.workflow.steps:
                if step_id in self.snapshot.waits:
                    return f"in review, which waits: {self.snapshot.waits[step_id].why}"
        if not self.supervisor:
            return self._unsupervised_status(task_file)
        if record.phase is Phase.WORKFLOW:
            return record.work.summary.partition("\n")[0]
        if record.phase is Phase.REVIEW:
            return "in review"
        if record.phase is Phase.SUBMITTED:
            return "being judged"
        if task_file.state is not State.DOING or record.phase is Phase.QUEUED:
            return "ready; waits for a free slot"
        if record.phase is Phase.LANDING:
            return self._landing_status(task_file)
        if live and live.action:
            return live.action
        return "starting"

    def _waiting_status(self, task_file: TaskFile, wait: Wait) -> str:
        """Work can be delayed and be checked at once, as when the target keeps moving. Then both are said."""
        place = self.place(task_file)
        if place and place.stage is Stage.CHECKING:
            return f"{self._landing_status(task_file)}; {wait.why}"
        return wait.why

    def _landing_status(self, task_file: TaskFile) -> str:
        place = self.place(task_file)
        if place is None:
            return "landing"
        return f"landing, {place.describe(self.snapshot.now)}"

    def _unsupervised_status(self, task_file: TaskFile) -> str:
        paused_by = control.read(self.board.layout).paused_by
        if paused_by:
            return f"paused by {paused_by}; `mdfleet resume` lets it go on"
        if task_file.state is State.TODO:
            return "ready"
        return "goes on with the next `mdfleet run`"


def _runs_with_live(record: Record, live: LiveRun | None) -> Sequence[RunRecord]:
    if live and not any(run.started == live.run.started for run in record.runs):
        return (*record.runs, live.run)
    return record.runs


def _agent_and_model(
    task_file: TaskFile, resolved: ResolvedSettings | None, runs: Sequence[RunRecord]
) -> tuple[str | None, str | None]:
    """Return the agent and model of the task's last run of its own, unless it is to start again with another agent."""
    if not task_file.record.is_review:
        runs = [run for run in runs if not run.is_review]
    agent = task_file.task.agent
    model = task_file.task.model
    if resolved:
        agent = resolved.agent.name
        model = resolved.model
    if not runs:
        return agent, model
    last = runs[-1]
    if last.agent == agent:
        return agent, model or last.model
    if task_file.state is State.TODO:
        return agent, model
    return last.agent, last.model


def _fields_of_state(task_file: TaskFile) -> Json:
    """Return the fields whose values depend on the task's folder."""
    record = task_file.record
    if task_file.state is State.BLOCKED:
        return {"question": record.question.text or task_file.question}
    if task_file.state is State.DOING:
        return {"phase": record.phase and record.phase.value, "claimed_by": record.claim.person}
    if task_file.state is State.DONE:
        landed = record.standing_landing or record.landing
        return {"commit": landed.commit, "branch": landed.branch, "worktree": None}
    return {}


def _blocked_status(task_file: TaskFile) -> str:
    record = task_file.record
    if task_file.error and task_file.question is None and record.question.kind is not Block.BROKEN:
        return f"no answer can be read from its file: {task_file.error}"
    if task_file.answer and record.state in (None, State.BLOCKED):
        return "answered"
    return words.one_line(record.question.text or task_file.question or "paused")


def _done_status(record: Record) -> str:
    landed = record.standing_landing
    if not landed:
        return "no commit"
    if landed.undone_by:
        return f"undone by {landed.undone_by}"
    status = f"{landed.commit[:10]} on {landed.branch or landed.target}"
    if landed.pull_request:
        status += f", by {landed.pull_request}"
    follow_ups = [each for each in record.landings if each.follow_up and not each.undone_by]
    if follow_ups:
        status += f", with {words.plural(len(follow_ups), 'follow-up')}"
    if landed != record.last_landing:
        status += "; its last follow-up was undone"
    elif record.follow_up and not record.landing.commit:
        status += "; its last follow-up changed nothing"
    elif not record.landing.commit and not record.claim.ref:
        status += "; its last follow-up or retry was cancelled"
    elif not record.landing.commit:
        status += "; its retry landed nothing"
    return status


def _claimed_status(record: Record) -> str:
    status = f"claimed by {record.claim.person}"
    if record.work.handed_in > record.claim.time:
        status += "; it did not land, and its file says why"
    return status
