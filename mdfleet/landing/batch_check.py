"""Checking one batch. This runs in a slot's thread, and changes no task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mdfleet.checks.check import Failure
from mdfleet.checks.checker import Checker
from mdfleet.git.repository import Repository
from mdfleet.landing import trouble
from mdfleet.landing.blame import Blame
from mdfleet.landing.candidate import Candidate, checks_of
from mdfleet.landing.examiner import Examiner
from mdfleet.landing.outcomes import Failed, FailedTwice, Outcome, Passed, Uncheckable


@dataclass(frozen=True)
class BatchCheck:
    repo: Repository
    blame: Blame
    batch: Sequence[Candidate]
    earlier: Failure | None = None  # For a single commit that has failed before: the failure that is to be confirmed.
    is_confirmed: bool = False  # The check has already failed in a second batch, and only for this work.

    def __call__(self, checker: Checker) -> Outcome:
        try:
            return self._run(checker)
        except Exception as error:
            why = self._why_no_check_can_run(checker, error)
            if not why:
                raise
            return Uncheckable(why)

    def _run(self, checker: Checker) -> Outcome:
        failure = self._failure(checker)
        if failure and self.earlier:
            return FailedTwice(failure, self.blame.failure_on_target(checker, self.batch[0], failure))
        if failure:
            return Failed(failure)

        examiner = Examiner(checker, self.repo)
        if len(self.batch) > 1 and not examiner.passes(self.batch):
            return Failed(None)
        commits = [candidate.commit for candidate in self.batch]
        return Passed(dict(zip(commits, examiner.findings(self.batch), strict=True)))

    def _failure(self, checker: Checker) -> Failure | None:
        commit, checks = self.batch[-1].commit, checks_of(self.batch)
        if not self.earlier:
            return checker.first_failure(commit, checks)
        if self.is_confirmed or checker.failed[commit, self.earlier.check] >= 2:
            return self.earlier
        return checker.confirmed_failure(commit, checks)

    def _why_no_check_can_run(self, checker: Checker, error: Exception) -> str | None:
        """After an error in one task's check, rebuild the worktree and see whether one can run without its work."""
        if len(self.batch) > 1 or not trouble.is_one_tasks(error):
            return None
        [candidate] = self.batch
        try:
            checker.start_afresh(candidate.parent, candidate.task_file.id)
        except Exception as cause:
            if not trouble.is_one_tasks(cause):
                raise
            return f"no check can be run, even on {candidate.task_file.record.claim.target}: {trouble.explain(cause)}"
        return None
