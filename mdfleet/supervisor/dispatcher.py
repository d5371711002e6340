"""Filling free slots: claiming the tasks that are ready, and starting their runs."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from mdfleet.budgets.admission import Admission
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import Killed, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Work
from mdfleet.model.schedule import Wait
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.task import Task
from mdfleet.runs import policy
from mdfleet.runs.run import Run
from mdfleet.store import actions, claims
from mdfleet.store.attachments.lookup import BadAttachment
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot, save_reservations
from mdfleet.store.reader import TaskFile
from mdfleet.store.reconcile.debouncer import BEING_EDITED
from mdfleet.store.run_folder import RunFolder
from mdfleet.supervisor import recovery
from mdfleet.supervisor.workers import Workers


def job_name(task_id: str) -> str:
    return f"the run of {task_id}"


class Dispatcher:
    def __init__(self, board: Board, jobs: Workers, admission: Admission) -> None:
        self._board, self._jobs, self._admission = board, jobs, admission
        self._runs: dict[str, Run] = {}
        self._recovering: set[str] = set()
        self.holds: dict[str, Wait] = {}
        self.repos: set[str] = set()

    @property
    def runs(self) -> dict[str, Run]:
        self._runs = {task_id: run for task_id, run in self._runs.items() if job_name(task_id) in self._jobs}
        return self._runs

    @property
    def busy(self) -> set[str]:
        """The tasks that a thread is at."""
        self._recovering = {task_id for task_id in self._recovering if job_name(task_id) in self._jobs}
        return {*self.runs, *self._recovering}

    def stop_all(self) -> None:
        for run in self.runs.values():
            run.stop.set()

    def dispatch(self, snapshot: BoardSnapshot, typing: Collection[str], paused: str | None) -> None:
        """The caller holds the board's lock, and has held it since the survey."""
        self.holds, busy = {}, self.busy
        for task_file in snapshot.order:
            if task_file.state is State.DOING and task_file.id not in busy:
                with contextlib.suppress(Stale):
                    self._tidy(task_file, snapshot)
            if (
                task_file.id in typing
                and task_file.state is not State.BLOCKED
                and task_file.record.phase is not Phase.RUNNING
            ):
                self.holds[task_file.id] = Wait(BEING_EDITED)
            if task_file.id in self.holds or task_file.id in busy:
                snapshot.waits.setdefault(task_file.id, self.holds.get(task_file.id, Wait("its last run is ending")))

        def offer(task_id: str) -> bool:
            task_file = snapshot.scan.entries[task_id]
            try:
                return self._offer(task_file, snapshot.resolved[task_id], snapshot, paused)
            except Stale:
                return False
            except Killed:
                raise
            except BadAttachment as problem:
                with contextlib.suppress(Stale):
                    actions.block(self._board, task_file, Block.BROKEN, SUPERVISOR, str(problem))
                return False
            except MdfleetError as error:
                with contextlib.suppress(Stale):
                    actions.block(self._board, task_file, Block.FAILED, SUPERVISOR, f"It could not be run: {error}")
                return False

        save_reservations(self._board, snapshot.line_up(offer).reserved)
        self._admission.announce(snapshot.now)

    def _tidy(self, task_file: TaskFile, snapshot: BoardSnapshot) -> None:
        record, resolved = task_file.record, snapshot.resolved.get(task_file.id)
        if (
            resolved
            and record.claim.ref
            and not RunFolder.of(self._board.layout, task_file.id, record.claim.ref).path.exists()
        ):
            claims.reinstate(self._board, task_file, resolved)
        elif record.phase is Phase.RUNNING:  # but not by us
            resolved = resolved or snapshot.config.resolve(Task(task_file.id, task_file.id, agent="claude"))
            if self._jobs.start(
                job_name(task_file.id), partial(recovery.take_up, self._board, task_file, resolved), tidies=True
            ):
                self._recovering.add(task_file.id)
        elif record.phase is Phase.QUEUED and resolved:
            # Waiting for others while holding paths could deadlock.
            wait = snapshot.waits.get(task_file.id)
            if (wait and wait.tasks) or resolved.owns != record.claim.owns:
                why = wait.why if wait else "its ownership was changed"
                actions.apply(self._board, task_file, policy.park(record, why), SUPERVISOR)

    def _offer(
        self, task_file: TaskFile, resolved: ResolvedSettings, snapshot: BoardSnapshot, paused: str | None
    ) -> bool:
        board, record = self._board, task_file.record
        if record.landing.ready and record.work.commit:
            claims.claim(board, task_file, resolved, Move.LAND_SAVED_WORK, SUPERVISOR, "ready to land")
            return True
        if task_file.task.reverts and not record.claim.ref:
            self._revert(task_file, resolved, task_file.task.reverts)
            return True
        if task_file.leads and not paused:
            claims.claim(board, task_file, resolved, Move.START_WORKFLOW, SUPERVISOR, f"as {task_file.task.workflow}")
            self.repos.add(resolved.repo or "")
            return True
        if transition := policy.refuse_run(record, resolved):
            actions.apply(board, task_file, transition, SUPERVISOR)
            return False
        if paused:
            self.holds[task_file.id] = Wait(paused)
            return False
        if len(self._runs) >= snapshot.config.settings.max_concurrent or self._jobs.resting(job_name(task_file.id)):
            return False
        if record.claim.ref and RunFolder.of(board.layout, task_file.id, record.claim.ref).occupied().is_held():
            self.holds[task_file.id] = Wait("a person is attached to it")
            return False
        running = Counter(run.to.agent.name for run in self._runs.values())
        to = self._admission.assign(task_file, resolved, running, snapshot.now)
        if isinstance(to, Wait):
            self.holds[task_file.id] = to
            return False
        why = f"run {len(record.runs) + 1}, {to}"
        if record.claim.ref:  # before the claim: after a crash, the last run's question would pass for this one's
            RunFolder.of(board.layout, task_file.id, record.claim.ref).forget_endings()
        task_file = claims.claim(board, task_file, resolved, Move.START, SUPERVISOR, why)
        self.repos.add(task_file.record.claim.repo)
        self._runs[task_file.id] = run = Run(board, task_file, resolved, to, self._admission)
        return self._jobs.start(job_name(task_file.id), run)

    def _revert(self, task_file: TaskFile, resolved: ResolvedSettings, reverted: str) -> None:
        """A revert needs an agent only if it conflicts or fails the check."""
        commit = self._board.record(reverted).landing.commit
        if not commit or not resolved.repo:
            raise MdfleetError(f"reverts: {reverted} has landed no commit", "Correct or remove the key.")
        repo = pool_of(self._board.layout, resolved.repo).repo
        work = repo.scratch_commit(f"{commit}^^{{tree}}", [commit], task_file.task.title)
        move = Move.LAND_SAVED_WORK
        record = claims.prepare(self._board, task_file, resolved, move, SUPERVISOR)
        record = replace(
            record,
            work=Work(
                work,
                f"This reverts commit {commit}.",
                instructions=markdown.fingerprint(task_file.text()),
                handed_in=time.time(),
            ),
            claim=replace(record.claim, taken=tuple(change.path for change in repo.changes(commit, work))),
        )
        task_file = claims.enter(self._board, task_file, resolved, move, SUPERVISOR, f"reverts {reverted}", record)
        repo.set_ref(task_file.record.claim.ref, work)
