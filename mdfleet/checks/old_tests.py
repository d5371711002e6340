"""Running the checks with the old tests on the new code, and with the new tests on the old code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from mdfleet.checks.check import Check, Failure
from mdfleet.checks.checker import Checker
from mdfleet.checks.suite import Suite, found_no_tests, only_missed_coverage
from mdfleet.config.settings import Settings
from mdfleet.git.repository import Repository


class OldAndNewTests:
    """The work from `base` to `commit`, which has passed `checks` as it is."""

    def __init__(
        self, checker: Checker, repo: Repository, base: str, commit: str, checks: Sequence[Check], settings: Settings
    ) -> None:
        self._checker = checker
        self._repo = repo
        self._base = base
        self._commit = commit
        self._checks = list(dict.fromkeys(checks))
        self.suite = Suite(repo, base, commit, [check.command for check in self._checks], settings)

    @property
    def touches_tests(self) -> bool:
        return bool(self.suite.added or self.suite.changed)

    def old_tests_failure(self, confirm: bool = True) -> Failure | None:
        """The first check that fails with the base's tests put back. With `confirm`, it has to fail twice."""
        if not self.touches_tests:
            return None
        run = self._checker.confirmed_failure if confirm else self._checker.first_failure
        for check in self._checks:
            failure = run(self._old_tests_on_new_code, [check])
            if failure and _is_a_failed_test(failure) and not self._lacks_only_coverage(failure):
                return failure
        return None

    def proving_check(self) -> Check | None:
        """A check that the work's tests make fail on the old code. One that fails there anyway proves nothing."""
        commit = self._commit_of(self.suite.new_tests_on_old_code())
        for check in self._checks:
            failure = self._checker.first_failure(commit, [check])
            if failure is None or failure.in_setup or not _is_a_failed_test(failure):
                continue
            on_base = self._checker.first_failure(self._base, [check])
            if on_base is None or not _is_a_failed_test(on_base):
                return check
        return None

    def _lacks_only_coverage(self, failure: Failure) -> bool:
        """Old tests do not cover new code. That is no fault, unless the work may also have lowered the threshold."""
        return not self.suite.changes_configuration and only_missed_coverage(failure.ended.tail)

    @cached_property
    def _old_tests_on_new_code(self) -> str:
        return self._commit_of(self.suite.old_tests_on_new_code())

    def _commit_of(self, tree: str) -> str:
        """A commit that exists already is preferred, since the checker may know its result."""
        for commit in (self._commit, self._base):
            if tree == self._repo.object_id(f"{commit}^{{tree}}"):
                return commit
        # A check may lint the commit's message, so the work's own is used.
        message = self._repo.git("log", "-1", "--no-show-signature", "--format=%B", self._commit)
        return self._repo.scratch_commit(tree, [self._base], message)


def _is_a_failed_test(failure: Failure) -> bool:
    """A check that selects a test by name fails wherever that test has not been written yet."""
    return not found_no_tests(failure.ended.tail)
