"""Runs the failing command on one commit at a time, as a check would be run on this machine."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from mdfleet import words
from mdfleet.checks import check_files
from mdfleet.checks.local_runner import LocalRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.git.pool import Pool
from mdfleet.regressions.reproduction import Reproduction
from mdfleet.system import process_tree
from mdfleet.system.locks import Lock

_LOG_NAME = "mdfleet-bisect"  # This stands for a task's id, in the log's name and in $MDFLEET_TASK.
_SKIP_CODE = 125  # `git bisect run` gives this code the same meaning.
_CANNOT_START_CODES = (126, 127)


class Status(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    SKIPPED = "is skipped"


@dataclass(frozen=True)
class Run:
    """How the command ended on one commit."""

    commit: str
    status: Status
    why: str  # This is a clause such as "it exited with 1".
    output: str
    could_not_start: bool = False

    @property
    def symptom(self) -> tuple[Status, str]:
        """What tells one kind of failure from another. Numbers are left out, because times and counts vary."""
        last_line = self.output.rpartition("\n")[2]
        return self.status, re.sub(r"\d+", "", last_line)


class Tester:
    def __init__(self, runner: LocalRunner, reproduction: Reproduction, progress: Callable[[str], None]) -> None:
        self._runner = runner
        self._repo = runner.worktree.repo
        self._reproduction = reproduction
        self._progress = progress
        self._needs = list(reproduction.needs)
        self._results: list[JobResult] = []  # There is one for each of `runs`.
        self.runs: list[Run] = []
        self.leaks: set[str] = set()  # See `JobResult.leaks`.

    def test(self, commit: str) -> Run:
        """Return the first run on this commit, and make it if there is none yet."""
        for run in self.runs:
            if run.commit == commit:
                return run
        return self.run(commit)

    def passes(self, commit: str) -> bool:
        return self.test(commit).status is Status.PASSES

    def run(self, commit: str) -> Run:
        command = JobCommand("bisect", self._reproduction.command, (_LOG_NAME,))
        job = Job(check_files.add_to(self._repo, commit, self._reproduction.patch), (command,))
        result = self._runner.run(job, lambda: False)
        self.leaks.update(result.leaks)
        run = self._judge(commit, result)
        self._results.append(result)
        self.runs.append(run)
        if run.status is Status.PASSES:
            self._stop_needing_what_is_missing(commit)

        subject = self._repo.git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
        line = f"{commit[:10]} {words.one_line(subject, 60)}: {run.status}"
        if run.status is Status.SKIPPED or run.could_not_start:
            line += f", since {run.why}"
        self._progress(line)
        return run

    def _stop_needing_what_is_missing(self, good: str) -> None:
        """A word may name a file only by chance, as `test` does in `npm test`. A commit that lacks it then counts."""
        present = [path for path in self._needs if self._repo.resolve(f"{good}:{path}")]
        if present != self._needs:
            self._needs = present
            self.runs = [self._judge(run.commit, result) for run, result in zip(self.runs, self._results, strict=True)]

    def _judge(self, commit: str, result: JobResult) -> Run:
        ended = result.last
        # The worktree is gone by the time that anyone reads the output.
        output = words.tail(ended.tail.replace(f"{self._runner.worktree.path}/", ""))
        why = f"it {ended}"
        if result.in_setup:
            return Run(commit, Status.SKIPPED, f"`setup` {ended}", output)
        if ended.ok:
            return Run(commit, Status.PASSES, why, output)
        if ended.code == _SKIP_CODE:
            return Run(commit, Status.SKIPPED, why, output)
        for path in self._needs:
            if not self._repo.resolve(f"{commit}:{path}"):
                return Run(commit, Status.SKIPPED, f"{path} does not exist there", output)
        script = self._reproduction.missing_script(output)
        # If the script was there once, the commit that deleted it is at fault.
        if script and not self._repo.git("rev-list", "-1", commit, "--", f":(glob)**/{script}"):
            return Run(commit, Status.SKIPPED, f"{script} does not exist there", output, could_not_start=True)
        if ended.code not in _CANNOT_START_CODES:
            return Run(commit, Status.FAILS, why, output)
        # The first run is at the tip. If a program is missing there too, a commit may have deleted or misspelt it.
        if not self.runs or self.runs[0].could_not_start:
            return Run(commit, Status.FAILS, why, output, could_not_start=True)
        return Run(commit, Status.SKIPPED, why, output)


@contextlib.contextmanager
def scratch_runner(layout: Layout, settings: Settings, pool: Pool) -> Iterator[LocalRunner]:
    """Yield a runner with a worktree that no other search is using, and delete the worktree afterwards."""
    for number in itertools.count(1):
        lock = Lock(pool.folder / f"bisect-{number}.lock")
        if lock.try_acquire():
            break
    with contextlib.ExitStack() as stack:
        stack.callback(lock.release)
        worktree = pool.named(f"bisect-{number}")
        stack.enter_context(worktree.use_lock)  # Otherwise a supervisor could delete the worktree between two runs.
        stack.callback(worktree.delete_slot)
        stack.callback(worktree.discard)
        # In the supervisor's registry, these processes would be ended as orphans by any supervisor that starts.
        registry = pool.folder / f"bisect-{number}-processes"
        # A search that was killed may have left processes and a worktree.
        process_tree.end_orphans(registry)
        worktree.discard()
        yield LocalRunner(layout, settings, worktree, registry)
