"""Running checks on an exact commit, through the runner that the settings name."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mdfleet.checks.local_runner import LocalRunner
from mdfleet.checks.ray_runner import RayRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult, Runner
from mdfleet.checks.speculation import Speculation
from mdfleet.config.loader import load_config
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.needs import Needs
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files
from mdfleet.system.locks import Lock
from mdfleet.system.process import Ended


@dataclass(frozen=True)
class Check:
    """A command, and the tasks that it is run for. Equal checks are run once."""

    command: str
    tasks: tuple[str, ...] = field(compare=False)
    scope: str = ""  # the task's id, if the command depends on it

    @classmethod
    def of_task(cls, command: str, task_id: str) -> Check:
        """A task's own or its lane's. It is never shared with another task: a script may read `$MDFLEET_TASK`."""
        return cls(command, (task_id,), task_id)

    @classmethod
    def of_queue(cls, command: str, task_id: str) -> Check:
        return cls(command, (task_id,), task_id if "MDFLEET_TASK" in command else "")


@dataclass(frozen=True)
class Failure:
    check: Check
    ended: Ended
    in_setup: bool = False

    @property
    def subject(self) -> str:
        return "`setup`" if self.in_setup else f"The check {markdown.inline(self.check.command)}"


Question = tuple[str, Sequence[Check]]  # does this commit pass these?


class Checker:
    """Remembers what it has seen, so that a commit is not checked twice for a pass."""

    def __init__(self, board: Board, repo: str, purpose: str, should_stop: Callable[[], bool]) -> None:
        """Checkers with the same `purpose` share a local worktree, so only one of them may be at work."""
        self._board, self._repo = board, repo
        self._name = f"check-{files.digest(f'{board.layout.key} {purpose}'.encode(errors='replace'))[:8]}"
        self._lookahead = Speculation(should_stop)
        self.env: Mapping[str, str] = {}
        self.needs: Needs = {}
        self.passed: dict[tuple[str, Check], Ended] = {}
        self.failed: Counter[tuple[str, Check]] = Counter()
        self.leaks: tuple[str, ...] = ()  # of the checks that ran last; see `JobResult`

    def forget(self, keep: str) -> None:
        """Drop all that is known, but for the passes of the commit `keep`."""
        self.passed = {key: ended for key, ended in self.passed.items() if key[0] == keep}
        self.failed.clear()

    def once(self, commit: str, checks: Sequence[Check], likely: Iterable[Question] = ()) -> Failure | None:
        """The first of `checks` to fail on `commit`. For `likely`, see `run`."""
        due = self._due(commit, checks)
        if not due:
            return None
        later = (self._job(other, rest) for other, its in likely if (rest := self._due(other, its)))
        outcome = self.run(self._job(commit, due), later)
        self.leaks = outcome.leaks
        for (check, users), ended in zip(due.items(), outcome.ends, strict=False):
            if not ended.ok:
                self.failed[commit, check] += 1
                return Failure(check, ended, outcome.in_setup)
            self.passed[commit, check] = ended
            if self.failed[commit, check]:
                why = f"{markdown.inline(check.command)} failed and then passed on the same commit, {commit[:10]}"
                self._board.note(users[-1], Verb.FLAKY_CHECK, SUPERVISOR, why)
        return None

    def surely(self, commit: str, checks: Sequence[Check]) -> Failure | None:
        """Like `once`, but a check has to fail twice on this commit to count."""
        while (failure := self.once(commit, checks)) and self.failed[commit, failure.check] < 2:
            pass
        return failure

    def run(self, job: Job, likely: Iterable[Job] = ()) -> JobResult:
        """With room to spare, those of `likely` are started beside it. Give them only within `looking_ahead`."""
        return self._lookahead.run(self._runner(), job, likely)

    def local_runner(self) -> LocalRunner:
        board = self._board
        return LocalRunner(
            board.layout,
            load_config(board.layout).settings.for_repo(self._repo),
            pool_of(board.layout, self._repo).named(self._name),
        )

    @contextlib.contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """At its end, the jobs that were started ahead and never asked for are ended."""
        try:
            yield
        finally:
            self._lookahead.keep_only([])

    def dispose(self) -> None:
        worktree = pool_of(self._board.layout, self._repo).named(self._name)
        worktree.discard()
        worktree.forget()

    def _due(self, commit: str, checks: Sequence[Check]) -> dict[Check, tuple[str, ...]]:
        """Those yet to pass, each with all the tasks that it is run for."""
        tasks: dict[Check, tuple[str, ...]] = {}
        for check in checks:
            if (commit, check) not in self.passed:
                tasks[check] = tasks.get(check, ()) + check.tasks
        return tasks

    def _job(self, commit: str, due: Mapping[Check, tuple[str, ...]]) -> Job:
        commands = tuple(JobCommand("check", check.command, tasks) for check, tasks in due.items())
        return Job(commit, commands, self.env, self.needs)

    def _runner(self) -> Runner:
        board, pool = self._board, pool_of(self._board.layout, self._repo)
        settings = load_config(board.layout).settings.for_repo(self._repo)
        if settings.runner == "ray":
            return RayRunner(board, settings, pool.repo)
        return self.local_runner()


class Checkers:
    """A queue's checkers for one purpose, lent one at a time, so there are never more than were in use at once."""

    def __init__(self, board: Board, repo: str, purpose: str, should_stop: Callable[[], bool]) -> None:
        self._locks = board.layout.state_dir / "checkers" / purpose
        self._make: Callable[[str], Checker] = lambda name: Checker(board, repo, f"{purpose} {name}", should_stop)

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Checker]:
        locks = ((name, Lock(self._locks / name)) for name in map(str, itertools.count(1)))
        name, lock = next((name, lock) for name, lock in locks if lock.take())
        try:
            yield self._make(name)
        finally:
            lock.give_up()

    def clear_away(self, keep: int = 0) -> None:
        """Delete the worktrees of those that are free, but for the first `keep`."""
        for name in files.names_in(self._locks):
            if int(name) > keep and (lock := Lock(self._locks / name)).take():
                try:
                    self._make(name).dispose()
                finally:
                    lock.give_up()
