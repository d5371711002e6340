"""Running a task's checks on its work so far, because its agent asked. Landing checks again, whatever the result."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import TextIO

from mdfleet import words
from mdfleet.checks.checker import Checkers, Failure
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors.shell import Stopped
from mdfleet.git.pools import pool_of
from mdfleet.landing import batch
from mdfleet.model.needs import Needs
from mdfleet.store.board import Board
from mdfleet.store.check_requests import Answer, CheckRequest
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder

_KEPT = 2  # worktrees, with what `setup` made in them
_MAX_OUTPUT = 16 * 1024 * 1024


class OnDemandChecks:
    """Those of one run. They end with it."""

    def __init__(self, board: Board, task_file: TaskFile, resolved: ResolvedSettings, folder: RunFolder) -> None:
        self._board, self._task_file, self._resolved, self._folder = board, task_file, resolved, folder
        self._threads: list[threading.Thread] = []
        self._over = False

    def serve(self) -> bool:
        """Start those that were asked for. Returns whether the agent is waiting for any."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for request in CheckRequest.take(self._folder):
            self._threads.append(threading.Thread(target=self._answer, args=(request,), daemon=True))
            self._threads[-1].start()
        return bool(self._threads)

    def close(self) -> None:
        self._over = True
        for thread in self._threads:
            thread.join()

    def _answer(self, request: CheckRequest) -> None:
        try:
            with request.output.open("x", encoding="utf-8", errors="replace", buffering=1) as output:
                answer = self._check(output, lambda: self._over or request.withdrawn)
        except Stopped:
            answer = Answer(False, "The checks were called off.")
        except Exception as error:  # the agent must not be left waiting
            why = str(error) if isinstance(error, MdfleetError | OSError) else repr(error)
            answer = Answer(False, f"The checks could not be run, which says nothing of your work: {why}")
        request.reply(answer)

    def _check(self, output: TextIO, should_stop: Callable[[], bool]) -> Answer:
        board, task_file, record = self._board, self._task_file, self._task_file.record
        checks = batch.all_checks(task_file, self._resolved)
        if not checks:
            return Answer(True, "This task has no checks.")
        commands = tuple(JobCommand("check", check.command, check.tasks) for check in checks)
        job = Job(self._work_so_far(), commands, needs=self._needs(), listener=_Echo(output))
        checkers = Checkers(board, record.claim.repo, "rehearsal", should_stop)
        try:
            with checkers.borrow() as checker:
                outcome = checker.run(job)
        finally:
            checkers.clear_away(keep=_KEPT)
        if outcome.last.ok:
            seconds = words.duration(sum(ended.seconds for ended in outcome.ends))
            return Answer(True, f"{words.plural(len(checks), 'check')} passed in {seconds}.")
        failure = Failure(checks[len(outcome.ends) - 1], outcome.last, outcome.in_setup)
        unheard = f"{words.tail(outcome.last.tail)}\n" if outcome.in_setup else ""
        return Answer(False, f"{unheard}{failure.subject} {failure.ended}.")

    def _work_so_far(self) -> str:
        """A commit of all that would be handed in now."""
        record = self._task_file.record
        worktree = pool_of(self._board.layout, record.claim.repo).find(record.claim.ref)
        if worktree is None:
            raise Stopped
        snapshot = worktree.snapshot(None)
        return worktree.repo.scratch_commit(snapshot.tree, [snapshot.base], self._task_file.task.title)

    def _needs(self) -> Needs:
        """A trial's checks get what its experiment's do."""
        member = self._task_file.record.step
        lead = self._board.get(member.parent) if member else None
        return lead.task.experiment.needs if lead and lead.task.experiment else {}


class _Echo:
    def __init__(self, output: TextIO) -> None:
        self._output = output

    def begin(self) -> None:
        if self._output.tell():
            self.hear("mdfleet: that node may be at fault, so the checks start again.", stderr=True)

    def hear(self, line: str, stderr: bool) -> None:
        with contextlib.suppress(OSError):
            if (written := self._output.tell()) < _MAX_OUTPUT:
                rest = "\nmdfleet: the rest is left out." if written + len(line.encode()) + 1 >= _MAX_OUTPUT else ""
                self._output.write(f"{line}{rest}\n")
