"""Filling free slots: claiming the tasks that are ready, and starting their runs."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from mdfleet.budgets.admission import Admission
from mdfleet.budgets.assignment import Assignment
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Work
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.task import Task
from mdfleet.runs import policy
from mdfleet.runs.run import Run
from mdfleet.store import actions, claims, forge_use, reverts
from mdfleet.store.attachments.lookup import BadAttachment
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot, save_reservations
from mdfleet.store.notices import Notices
from mdfleet.store.reconcile.debouncer import BEING_EDITED
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.supervisor import recovery
from mdfleet.supervisor.evictor import Evictor
from mdfleet.supervisor.workers import Workers
from mdfleet.system import descriptors


class Dispatcher:
    def __init__(self, board: Board, workers: Workers, admission: Admission, notices: Notices) -> None:
        self._board = board
        self._workers = workers
        self._failures = workers.failures
        self._admission = admission
        self._notices = notices
        self._evictor = Evictor(board)
        self._slots = 0
        self._runs: dict[str, Run] = {}
        self._recovering: set[str] = set()
        self.holds: dict[str, Wait] = {}  # why a task that is otherwise ready has not started, by its id
        self.repos: set[str] = set()  # in which tasks have been started

    @property
    def runs(self) -> dict[str, Run]:
        self._runs = {task_id: run for task_id, run in self._runs.items() if _worker_name(task_id) in self._workers}
        return self._runs

    @property
    def busy(self) -> set[str]:
        """The tasks for which a thread is running."""
        self._recovering = {task_id for task_id in self._recovering if _worker_name(task_id) in self._workers}
        return {*self.runs, *self._recovering}

    def stop_all(self) -> None:
        for run in self.runs.values():
            run.stop.set()

    def dispatch(self, snapshot: BoardSnapshot, being_edited: Collection[str], paused: str | None) -> None:
        """The caller holds the board's lock, and has held it since the snapshot. `paused` says why no run may start."""
        forge_use.remember(self._board.layout, snapshot.resolved.values())
        self.holds = {}
        self._slots = self._usable_slots(snapshot.config.settings.max_concurrent)
        self._failures.keep_only({task_file.id for task_file in snapshot.order if task_file.state is not State.BLOCKED})
        busy = self.busy
        for task_file in snapshot.order:
            if task_file.state is State.DOING and task_file.id not in busy:
                repair = partial(self._repair, task_file, snapshot)
                self._failures.attempt_in_loop(f"taking up {task_file.id}", repair, task_file.id)
            could_start = task_file.state is not State.BLOCKED and task_file.record.phase is not Phase.RUNNING
            if could_start and task_file.id in being_edited:
                self.holds[task_file.id] = Wait(BEING_EDITED)
                snapshot.waits.setdefault(task_file.id, Wait(BEING_EDITED))
            elif task_file.id in busy:
                snapshot.waits.setdefault(task_file.id, Wait("its last run is ending"))

        schedule = snapshot.assign_paths(lambda task_id: self._try_to_start(task_id, snapshot, paused))
        save_reservations(self._board.layout, schedule.reserved)
        self._admission.end_round(snapshot.now)

    def _usable_slots(self, wanted: int) -> int:
        slots, limit = descriptors.make_room_for(wanted)
        if slots < wanted:
            cause = f"only {slots} of the {wanted} slots are used, because the limit on open files is {limit}"
            fix = f"To use them all, start mdfleet where `ulimit -Hn` is at least {descriptors.needed_for(wanted)}."
            self._notices.set("open files", f"Warning: {cause}. {fix}")
        else:
            self._notices.clear("open files")
        return slots

    def _repair(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        """Deal with a task in `doing/` that has no thread, if it cannot simply stay there."""
        record = task_file.record
        if record.claim.repo:  # an earlier supervisor may have started it
            self.repos.add(record.claim.repo)
        resolved = snapshot.resolved.get(task_file.id)
        if resolved and record.claim.ref and not self._folder_of(task_file).path.exists():
            claims.reinstate(self._board, task_file, resolved)
        elif record.phase is Phase.RUNNING:
            # Its work must be saved even if its file has become invalid, so any settings will do.
            resolved = resolved or snapshot.config.resolve(Task(task_file.id, task_file.id, agent="claude"))
            finalize = partial(recovery.finalize_lost_run, self._board, task_file, resolved)
            if self._workers.start(_worker_name(task_file.id), finalize, task_file.id, is_cleanup=True):
                self._recovering.add(task_file.id)
        elif record.phase is Phase.QUEUED and resolved:
            # A task that waited for others while it held paths could deadlock.
            wait = snapshot.waits.get(task_file.id)
            if (wait and wait.tasks) or resolved.owns != record.claim.owns:
                why = wait.why if wait else "its ownership was changed"
                actions.apply(self._board, task_file, policy.park(record, why), SUPERVISOR)
                snapshot.waits.setdefault(task_file.id, Wait(why))  # The snapshot has its file where it no longer is.

    def _try_to_start(self, task_id: str, snapshot: BoardSnapshot, paused: str | None) -> bool:
        """Called for each task whose paths are free. Returns whether it took them."""
        task_file = snapshot.scan.task_files[task_id]

        def start() -> bool:
            try:
                return self._start(task_file, snapshot.resolved[task_id], snapshot, paused)
            except BadAttachment as problem:
                actions.block(self._board, task_file, Block.BROKEN, SUPERVISOR, str(problem))
                return False

        return bool(self._failures.attempt_in_loop(f"starting {task_id}", start, task_id))

    def _start(
        self, task_file: TaskFile, resolved: ResolvedSettings, snapshot: BoardSnapshot, paused: str | None
    ) -> bool:
        board, record = self._board, task_file.record

        # These need no agent, and so no slot.
        if record.landing.ready and record.work.commit:
            claims.claim(board, task_file, resolved, Move.LAND_SAVED_WORK, SUPERVISOR, "ready to land")
            return True
        if task_file.task.reverts and not record.claim.ref and not record.follow_up:
            self._start_revert(task_file, resolved, task_file.task.reverts)
            return True
        if task_file.runs_workflow and (record.workflow.ends_now or not paused):
            why = f"as {task_file.task.workflow}"
            claimed = claims.claim(board, task_file, resolved, Move.START_WORKFLOW, SUPERVISOR, why)
            self.repos.add(claimed.record.claim.repo)
            return True

        refusal = policy.refuse_run(record, resolved)
        if refusal:
            actions.apply(board, task_file, refusal, SUPERVISOR)
            return False
        if paused:
            self.holds[task_file.id] = Wait(paused)
            return False
        if len(self._runs) >= self._slots or self._failures.is_backing_off(_worker_name(task_file.id)):
            return False
        if record.claim.ref and self._folder_of(task_file).worktree_lock().is_held():
            self.holds[task_file.id] = Wait("a person is attached to it")
            return False
        running = Counter(run.assignment.agent.name for run in self._runs.values())
        assignment = self._admission.assign(task_file, resolved, running, snapshot.now)
        if isinstance(assignment, Wait):
            self.holds[task_file.id] = assignment
            return False
        return self._start_run(task_file, resolved, assignment)

    def _start_run(self, task_file: TaskFile, resolved: ResolvedSettings, assignment: Assignment) -> bool:
        if task_file.record.claim.ref:
            # This comes before the claim. Otherwise, after a crash, the last run's question would pass for this one's.
            self._folder_of(task_file).clear_endings()
        why = f"run {len(task_file.record.runs) + 1}, {assignment}"
        claimed = claims.claim(self._board, task_file, resolved, Move.START, SUPERVISOR, why)
        self.repos.add(claimed.record.claim.repo)
        run = Run(self._board, claimed, resolved, assignment, self._admission)
        self._runs[claimed.id] = run
        return self._workers.start(_worker_name(claimed.id), partial(self._make_run, run), claimed.id)

    def _make_run(self, run: Run) -> None:
        self._evictor.make_way(self._slots, running=len(self._runs))
        run()

    def _start_revert(self, task_file: TaskFile, resolved: ResolvedSettings, reverted_id: str) -> None:
        """Hand in the inverse of a task's commits. An agent is needed only if that conflicts or fails a check."""
        landings = reverts.reverted_by(self._board, task_file)
        if not landings or not resolved.repo:
            raise MdfleetError(f"reverts: {reverted_id} has landed no commit", "Correct or remove the key.")
        repo = pool_of(self._board.layout, resolved.repo).repo
        inverse = reverts.inverse_of(repo, landings, task_file.task.title)
        work = Work(
            commit=inverse,
            summary="\n".join(f"This reverts commit {landed.commit}." for landed in landings),
            instructions=markdown.fingerprint(task_file.text()),
            handed_in=time.time(),
        )
        paths = tuple(change.path for change in repo.changes(landings[0].commit, inverse))

        move = Move.LAND_SAVED_WORK
        record = claims.prepare(self._board, task_file, resolved, move, SUPERVISOR)
        record = replace(record, work=work, claim=replace(record.claim, taken=paths))
        claims.enter(self._board, task_file, resolved, move, SUPERVISOR, f"reverts {reverted_id}", record)
        repo.set_ref(record.claim.ref, inverse)

    def _folder_of(self, task_file: TaskFile) -> RunFolder:
        return RunFolder.of(self._board.layout, task_file.id, task_file.record.claim.ref)


def _worker_name(task_id: str) -> str:
    return f"the run of {task_id}"
