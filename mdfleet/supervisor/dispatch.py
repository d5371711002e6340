"""Filling free slots: claiming the tasks that are ready, and starting their runs."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any

from mdfleet.board import actions, claims
from mdfleet.board.attachments.lookup import BadAttachment
from mdfleet.board.board import SUPERVISOR, Board, Stale
from mdfleet.board.reader import Entry
from mdfleet.board.run_folder import RunFolder
from mdfleet.board.settle import BEING_EDITED
from mdfleet.board.survey import Survey, save_reservations
from mdfleet.errors import Killed, MdfleetError
from mdfleet.supervisor import outcome, recovery
from mdfleet.supervisor.jobs import Jobs
from mdfleet.supervisor.rations import Rations
from mdfleet.supervisor.run import Run
from mdfleet.tasks import markdown
from mdfleet.tasks.schedule import Wait
from mdfleet.tasks.states import Block, Move, Phase, State
from mdfleet.tasks.task import Task
from mdfleet.tasks.terms import Terms


def job_name(task_id: str) -> str:
    return f"the run of {task_id}"


class Dispatcher:
    def __init__(self, board: Board, jobs: Jobs, rations: Rations) -> None:
        self._board, self._jobs, self._rations = board, jobs, rations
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

    def dispatch(self, survey: Survey, typing: Collection[str], paused: str | None) -> None:
        """The caller holds the board's lock, and has held it since the survey."""
        self.holds, busy = {}, self.busy
        for entry in survey.order:
            if entry.state is State.DOING and entry.id not in busy:
                with contextlib.suppress(Stale):
                    self._tidy(entry, survey)
            if entry.id in typing and entry.state is not State.BLOCKED and entry.record.phase is not Phase.RUNNING:
                self.holds[entry.id] = Wait(BEING_EDITED)
            if entry.id in self.holds or entry.id in busy:
                survey.waits.setdefault(entry.id, self.holds.get(entry.id, Wait("its last run is ending")))

        def offer(task_id: str) -> bool:
            entry = survey.scan.entries[task_id]
            try:
                return self._offer(entry, survey.terms[task_id], survey, paused)
            except Stale:
                return False
            except Killed:
                raise
            except BadAttachment as problem:
                with contextlib.suppress(Stale):
                    actions.block(self._board, entry, Block.BROKEN, SUPERVISOR, str(problem))
                return False
            except MdfleetError as error:
                with contextlib.suppress(Stale):
                    actions.block(self._board, entry, Block.FAILED, SUPERVISOR, f"It could not be run: {error}")
                return False

        save_reservations(self._board, survey.line_up(offer).reserved)
        self._rations.announce(survey.now)

    def _tidy(self, entry: Entry, survey: Survey) -> None:
        record, terms = entry.record, survey.terms.get(entry.id)
        if terms and record.ref and not RunFolder.of(self._board.layout, entry.id, record.ref).path.exists():
            claims.reinstate(self._board, entry, terms)
        elif record.phase is Phase.RUNNING:  # but not by us
            terms = terms or survey.config.terms(Task(entry.id, entry.id, agent="claude"))
            if self._jobs.start(job_name(entry.id), partial(recovery.take_up, self._board, entry, terms), tidies=True):
                self._recovering.add(entry.id)
        elif record.phase is Phase.QUEUED and terms:
            # Waiting for others while holding paths could deadlock.
            wait = survey.waits.get(entry.id)
            if (wait and wait.tasks) or terms.owns != record.owns:
                why = wait.why if wait else "its ownership was changed"
                self._board.move(entry, Move.PARK, SUPERVISOR, why, rebase=True)

    def _offer(self, entry: Entry, terms: Terms, survey: Survey, paused: str | None) -> bool:
        board, record = self._board, entry.record
        if record.ready_to_land and record.work:
            claims.claim(board, entry, terms, Move.HAND_IN, SUPERVISOR, "ready to land")
            return True
        if entry.task.reverts and not record.ref:
            self._revert(entry, terms, entry.task.reverts)
            return True
        if entry.leads and not paused:
            claims.claim(board, entry, terms, Move.LEAD, SUPERVISOR, f"as {entry.task.workflow}", claimed_by=None)
            self.repos.add(terms.repo or "")
            return True
        if verdict := outcome.refusal(record, terms):
            verdict.apply(board, entry, SUPERVISOR)
            return False
        if paused:
            self.holds[entry.id] = Wait(paused)
            return False
        if len(self._runs) >= survey.config.settings.max_concurrent or self._jobs.resting(job_name(entry.id)):
            return False
        if record.ref and RunFolder.of(board.layout, entry.id, record.ref).occupied().is_held():
            self.holds[entry.id] = Wait("a person is attached to it")
            return False
        running = Counter(run.to.agent.name for run in self._runs.values())
        to = self._rations.assign(entry, terms, running, survey.now)
        if isinstance(to, Wait):
            self.holds[entry.id] = to
            return False
        why = f"run {len(record.runs) + 1}, {to}"
        excused = record.excused if record.unattended else 0
        if record.ref:  # before the claim: after a crash, the last run's question would pass for this one's
            RunFolder.of(board.layout, entry.id, record.ref).forget_endings()
        entry = claims.claim(board, entry, terms, Move.START, SUPERVISOR, why, claimed_by=None, excused=excused)
        self.repos.add(entry.record.repo)
        self._runs[entry.id] = run = Run(board, entry, terms, to, self._rations)
        return self._jobs.start(job_name(entry.id), run)

    def _revert(self, entry: Entry, terms: Terms, reverted: str) -> None:
        """A revert needs an agent only if it conflicts or fails the check."""
        commit = self._board.record(reverted).commit
        if not commit or not terms.repo:
            raise MdfleetError(f"reverts: {reverted} has landed no commit", "Correct or remove the key.")
        repo = self._board.pool(terms.repo).repo
        work = repo.scratch_commit(f"{commit}^^{{tree}}", [commit], entry.task.title)
        changes: dict[str, Any] = {
            "work": work,
            "summary": f"This reverts commit {commit}.",
            "told": markdown.fingerprint(entry.text()),
            "handed_in": time.time(),
            "taken": tuple(change.path for change in repo.changes(commit, work)),
        }
        entry = claims.claim(self._board, entry, terms, Move.HAND_IN, SUPERVISOR, f"reverts {reverted}", **changes)
        repo.set_ref(entry.record.ref, work)
