"""Answers `mdfleet check`, by running a task's checks on its work so far. Landing runs them again in any case."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TextIO

from mdfleet import words
from mdfleet.agents import claude_placeholders
from mdfleet.checks import check_files
from mdfleet.checks.check import Check, Failure, all_checks
from mdfleet.checks.checker import Checker, CheckerPool
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors.shell import Stopped
from mdfleet.git.pools import pool_of
from mdfleet.model.needs import Needs
from mdfleet.store.board import Board
from mdfleet.store.check_requests import CheckReply, CheckRequest
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_PURPOSE = "rehearsal"  # The worktrees' names on disk are derived from this word.
_KEPT_WORKTREES = 2  # These are kept so that the next request need not run `setup`.
_MAX_OUTPUT_BYTES = 16 * 1024 * 1024


class OnDemandChecks:
    """Serves the requests of one run, each in a thread of its own."""

    def __init__(self, board: Board, task_file: TaskFile, resolved: ResolvedSettings, folder: RunFolder) -> None:
        self._board = board
        self._task_file = task_file
        self._resolved = resolved
        self._folder = folder
        self._threads: list[threading.Thread] = []
        self._closed = False

    def serve(self) -> bool:
        """Start the checks that have been asked for. Return whether the agent is waiting for any."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for request in CheckRequest.take(self._folder):
            name = f"check for {self._task_file.id}"
            thread = threading.Thread(target=self._answer, args=(request,), name=name, daemon=True)
            self._threads.append(thread)
            thread.start()
        return bool(self._threads)

    def close(self) -> None:
        self._closed = True
        for thread in self._threads:
            thread.join()

    def _answer(self, request: CheckRequest) -> None:
        try:
            with request.output.open("x", encoding="utf-8", errors="replace", buffering=1) as output:
                reply = self._run_checks(output, lambda: self._closed or request.withdrawn)
        except Stopped:
            reply = CheckReply(False, "The checks were called off.")
        except Exception as error:  # The agent must get a reply, whatever went wrong.
            logger.debug("the checks for %s could not be run", self._task_file.id, exc_info=True)
            why = str(error) if isinstance(error, MdfleetError | OSError) else repr(error)
            reply = CheckReply(False, f"The checks could not be run, which says nothing of your work: {why}")
        request.reply(reply)

    def _run_checks(self, output: TextIO, should_stop: Callable[[], bool]) -> CheckReply:
        checks = all_checks(self._task_file, self._resolved)
        if not checks:
            return CheckReply(True, "This task has no checks.")
        commit = self._commit_work_so_far()
        checkers = CheckerPool(self._board, self._task_file.record.claim.repo, _PURPOSE, should_stop)
        try:
            with checkers.borrow() as checker:
                result = self._run_in_groups(checker, commit, checks, output)
        finally:
            checkers.prune(keep=_KEPT_WORKTREES)

        if result.last.ok:
            seconds = words.duration(sum(ended.seconds for ended in result.process_results))
            return CheckReply(True, f"{words.plural(len(checks), 'check')} passed in {seconds}.")
        failure = Failure(checks[len(result.process_results) - 1], result.last, result.in_setup)
        text = f"{failure.subject} {failure.ended}."
        if result.in_setup:  # The agent has not seen the output of `setup`.
            text = f"{words.tail(result.last.tail)}\n{text}"
        return CheckReply(False, text)

    def _run_in_groups(self, checker: Checker, commit: str, checks: Sequence[Check], output: TextIO) -> JobResult:
        """A check that has files of its own needs a job of its own; see `check_files`."""
        repo = pool_of(self._board.layout, self._task_file.record.claim.repo).repo
        result = JobResult(())
        for patch, group in check_files.grouped(self._board, checks):
            commands = tuple(JobCommand("check", check.command, check.tasks) for check in group)
            with_files = check_files.add_to(repo, commit, patch)
            latest = checker.run(Job(with_files, commands, needs=self._needs(), listener=_OutputFile(output)))
            result = replace(latest, process_results=result.process_results + latest.process_results)
            if not result.last.ok:
                break
        return result

    def _commit_work_so_far(self) -> str:
        claim = self._task_file.record.claim
        worktree = pool_of(self._board.layout, claim.repo).find(claim.ref)
        if worktree is None:
            raise Stopped
        worktree.sandbox_git.take_back()
        snapshot = worktree.snapshot(None, leave_out=claude_placeholders.find(worktree))
        return worktree.repo.scratch_commit(snapshot.tree, [snapshot.base], self._task_file.task.title)

    def _needs(self) -> Needs:
        """The checks of an experiment's trial get the same resources as the experiment's own."""
        step = self._task_file.record.step
        parent = self._board.get(step.parent) if step else None
        if parent and parent.task.experiment:
            return parent.task.experiment.needs
        return {}


class _OutputFile:
    """Writes a job's output to the file that `mdfleet check` prints from."""

    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._start = output.tell()

    def begin(self) -> None:
        if self._output.tell() > self._start:
            self.on_line("mdfleet: that node may be at fault, so the checks start again.", stderr=True)

    def on_line(self, line: str, stderr: bool) -> None:
        with contextlib.suppress(OSError):
            written = self._output.tell()
            if written >= _MAX_OUTPUT_BYTES:
                return
            if written + len(line.encode()) + 1 >= _MAX_OUTPUT_BYTES:
                line += "\nmdfleet: the rest is left out."
            self._output.write(f"{line}\n")
