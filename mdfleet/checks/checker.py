"""Runs checks on an exact commit, through the runner that the settings name."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from mdfleet.checks import check_files
from mdfleet.checks.check import Check, Failure
from mdfleet.checks.local_runner import LocalRunner
from mdfleet.checks.ray_runner import RayRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult, Runner
from mdfleet.checks.speculation import Speculation
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.git.pools import pool_of
from mdfleet.git.worktree import Worktree
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.needs import Needs
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files
from mdfleet.system.locks import Lock
from mdfleet.system.process import ProcessResult

_MOST_ON_A_CLUSTER = 16  # This applies only if `max_checks` is not set.


class Checker:
    """Remembers its results, so that a commit that has passed a check is not checked again."""

    def __init__(self, board: Board, repo: str, purpose: str, should_stop: Callable[[], bool]) -> None:
        """Checkers with the same `purpose` share a worktree, so only one of them may run at a time."""
        self._board = board
        self._repo = repo
        self._pool = pool_of(board.layout, repo)
        key = files.digest(f"{board.layout.key} {purpose}".encode(errors="replace"))
        self._worktree_name = f"check-{key[:8]}"
        self._speculation = Speculation(should_stop)
        self.env: Mapping[str, str] = {}
        self.needs: Needs = {}
        self.passed: dict[tuple[str, Check], ProcessResult] = {}
        self.failed: Counter[tuple[str, Check]] = Counter()
        self.leaks: list[str] = []  # The `JobResult.leaks` of the last checks that ran.

    def beside(self, number: int, should_stop: Callable[[], bool]) -> Checker:
        """Return a checker that shares this one's results. Those with different numbers can run at the same time."""
        other = copy.copy(self)
        other._speculation = Speculation(should_stop)
        if number and self._settings().runner == "local":
            other._worktree_name = f"{self._worktree_name}-{number}"
        return other

    def room_beside(self, running: int, seeks_culprit: bool) -> int:
        """Return how many more checks may start while this many are running.

        Without `max_checks` they run one at a time, but a search for a culprit may use a cluster's spare capacity.
        """
        limit = self._settings().max_checks
        if limit:
            return limit - running
        if not seeks_culprit:
            return 1 - running
        spare = min(self._runner().spare_capacity(self.needs), _MOST_ON_A_CLUSTER - running)
        return max(spare, 1 - running)

    def forget(self, keep: Collection[str], keep_passes: Collection[str]) -> None:
        """Drop the results of all commits but those in `keep`, and the passes of those in `keep_passes`."""
        for commit, check in list(self.passed):
            if commit not in keep and commit not in keep_passes:
                del self.passed[commit, check]
        for commit, check in list(self.failed):
            if commit not in keep:
                del self.failed[commit, check]

    def first_failure(self, commit: str, checks: Sequence[Check]) -> Failure | None:
        """Run the checks in order, and return the first that fails."""
        due = self._due(commit, checks)
        if not due:
            return None
        result = self.run(self._job(commit, due))
        self.leaks[:] = result.leaks
        for (check, tasks), ended in zip(due.items(), result.process_results, strict=False):
            if not ended.ok:
                self.failed[commit, check] += 1
                return Failure(check, ended, result.in_setup)
            self.passed[commit, check] = ended
            if self.failed[commit, check]:
                why = f"{markdown.inline(check.command)} failed and then passed on the same commit, {commit[:10]}"
                self._board.note(tasks[-1], Verb.FLAKY_CHECK, SUPERVISOR, why)
        return self.first_failure(commit, checks)  # Any checks that need other files have yet to run.

    def confirmed_failure(self, commit: str, checks: Sequence[Check]) -> Failure | None:
        """Return the first check that fails twice on this commit. One failure may be a flaky test."""
        while True:
            failure = self.first_failure(commit, checks)
            if failure is None or self.failed[commit, failure.check] >= 2:
                return failure

    def run(self, job: Job, likely: Iterable[Job] = ()) -> JobResult:
        """Run a job. Within `speculating`, the `likely` next jobs are started too if there is spare capacity."""
        return self._speculation.run(self._runner(), job, likely)

    @contextlib.contextmanager
    def speculating(self) -> Iterator[None]:
        """On leaving, stop the jobs that were started early and never asked for."""
        try:
            yield
        finally:
            self._speculation.stop_all_but([])

    def local_runner(self) -> LocalRunner:
        return LocalRunner(self._board.layout, self._settings(), self._worktree())

    def dispose(self) -> None:
        """Delete the checker's worktree."""
        worktree = self._worktree()
        worktree.discard()
        worktree.delete_slot()

    def start_afresh(self, commit: str, task_id: str) -> None:
        """Rebuild the worktree with `commit` in it. This raises if no command can be run there."""
        self.dispose()
        self.run(Job(commit, (JobCommand("check", "true", (task_id,)),)))

    def _due(self, commit: str, checks: Sequence[Check]) -> dict[Check, tuple[str, ...]]:
        """Return the next checks that the commit has yet to pass, each with all the tasks that ask for it.

        They run as one job, so they end before the first check that needs other files; see `check_files`.
        """
        tasks: dict[Check, tuple[str, ...]] = {}
        for check in checks:
            if (commit, check) not in self.passed:
                tasks[check] = tasks.get(check, ()) + check.tasks
        if not tasks:
            return {}
        _, first_group = check_files.grouped(self._board, tasks)[0]
        return {check: tasks[check] for check in first_group}

    def _job(self, commit: str, due: Mapping[Check, tuple[str, ...]]) -> Job:
        commands = tuple(JobCommand("check", check.command, tasks) for check, tasks in due.items())
        patch = check_files.attached_for(self._board, next(iter(due)))
        return Job(check_files.add_to(self._pool.repo, commit, patch), commands, self.env, self.needs)

    def _runner(self) -> Runner:
        settings = self._settings()
        if settings.runner == "ray":
            return RayRunner(self._board.layout, settings, self._pool.repo)
        return self.local_runner()

    def _settings(self) -> Settings:
        return load_config(self._board.layout).settings.for_repo(self._repo)

    def _worktree(self) -> Worktree:
        return self._pool.named(self._worktree_name)


class CheckerPool:
    """Lends out numbered checkers for one purpose. There are never more worktrees than were needed at once."""

    def __init__(self, board: Board, repo: str, purpose: str, should_stop: Callable[[], bool]) -> None:
        self._board = board
        self._repo = repo
        self._purpose = purpose
        self._should_stop = should_stop
        self._locks = board.layout.state_dir / "checkers" / purpose

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Checker]:
        """Yield the first checker that no other thread or process is using."""
        for number in itertools.count(1):
            lock = Lock(self._locks / str(number))
            if lock.try_acquire():
                break
        try:
            yield self._checker(number)
        finally:
            lock.release()

    def prune(self, keep: int = 0) -> None:
        """Delete the worktrees of the checkers that are not in use, except for the first `keep`."""
        for name in files.list_folder(self._locks):
            lock = Lock(self._locks / name)
            if int(name) > keep and lock.try_acquire():
                try:
                    self._checker(int(name)).dispose()
                finally:
                    lock.release()

    def _checker(self, number: int) -> Checker:
        return Checker(self._board, self._repo, f"{self._purpose} {number}", self._should_stop)
