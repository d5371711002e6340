"""The merge queue's test evidence: whether work has changed what the tests demand, and whether its new tests prove it.

A batch is examined as a whole, which costs one more run of its checks. If the old tests fail, it is split.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.checks.check import Check, all_checks
from mdfleet.checks.checker import Checker
from mdfleet.checks.old_tests import OldAndNewTests
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import Repository
from mdfleet.landing.candidate import Candidate, checks_of
from mdfleet.model import markdown
from mdfleet.model.record import TestFindings
from mdfleet.store.task_file import TaskFile

_MOST_FILES = 200  # in a task's record
_OLD_TESTS_FAILED = "- Old tests: failed on the new code, so the work has a bug or changed what the tests demand."
_Key = tuple[str, str, tuple[Check, ...]]  # a base, a commit and its checks


class Examiner:
    def __init__(self, checker: Checker, repo: Repository) -> None:
        self._checker = checker
        self._repo = repo
        self._tests: dict[_Key, OldAndNewTests] = {}

    def forget(self) -> None:
        self._tests = {}

    def must_go_alone(self, task_file: TaskFile, resolved: ResolvedSettings) -> bool:
        """A proof is one task's own, and work that is expected to fail the old tests would spoil its batch."""
        task, record = task_file.task, task_file.record
        if record.tests.old_tests_pass is False:
            return True
        if not (resolved.prove or task.reverts or task.test_changes == "allow"):
            return False
        work = record.work.commit
        return self._tests_of(f"{work}^", work, all_checks(task_file, resolved), resolved).touches_tests

    def passes(self, part: Sequence[Candidate]) -> bool:
        """Whether the old tests pass on top of a chain of commits. Any failure is confirmed later, by `findings`."""
        examined = [each for each in part if not each.task_file.is_plain_revert and self._own_tests(each).touches_tests]
        if not examined:
            return True
        tests = self._tests_of(part[0].parent, part[-1].commit, checks_of(examined), examined[0].resolved)
        return tests.old_tests_failure(confirm=False) is None

    def findings(self, part: Sequence[Candidate]) -> list[TestFindings]:
        """What was found for each commit. `part` is a single commit, or else a chain for which `passes` was true."""
        return [self._examine(candidate, passed_in_batch=len(part) > 1) for candidate in part]

    def _examine(self, candidate: Candidate, passed_in_batch: bool) -> TestFindings:
        if candidate.task_file.is_plain_revert:  # It takes the tests of the reverted work with it.
            return TestFindings()
        tests = self._own_tests(candidate)
        findings = TestFindings(tests.suite.added[:_MOST_FILES], tests.suite.changed[:_MOST_FILES])
        if tests.touches_tests and candidate.checks:
            findings = _with_old_tests(findings, candidate, tests, passed_in_batch)
        if candidate.resolved.prove and tests.suite.changes_code:
            findings = _with_proof(findings, candidate, tests)
        return findings

    def _own_tests(self, candidate: Candidate) -> OldAndNewTests:
        return self._tests_of(candidate.parent, candidate.commit, candidate.checks, candidate.resolved)

    def _tests_of(self, base: str, commit: str, checks: Sequence[Check], resolved: ResolvedSettings) -> OldAndNewTests:
        key = (base, commit, tuple(checks))
        if key not in self._tests:
            self._tests[key] = OldAndNewTests(self._checker, self._repo, base, commit, checks, resolved.settings)
        return self._tests[key]


def _with_old_tests(
    findings: TestFindings, candidate: Candidate, tests: OldAndNewTests, passed_in_batch: bool
) -> TestFindings:
    put_back = _describe_putting_back(findings, candidate.task_file.record.claim.target)
    failure = None if passed_in_batch else tests.old_tests_failure()
    if failure is None:
        return replace(findings, old_tests_pass=True, evidence=(f"- Old tests: no failure on the new code {put_back}",))

    subject = "`setup`" if failure.in_setup else markdown.inline(failure.check.command)
    line = f"{_OLD_TESTS_FAILED} {subject} {failure.ended} {put_back}"
    if candidate.resolved.test_changes == "allow":
        line += ". `test_changes` allows that"
    return replace(findings, old_tests_pass=False, evidence=(line,), output=words.tail(failure.ended.tail))


def _describe_putting_back(findings: TestFindings, target: str) -> str:
    parts = []
    if findings.changed:
        parts.append(f"putting back {target}'s {words.listing(map(markdown.inline, findings.changed), 20)}")
    if findings.added:
        parts.append(f"taking out {words.listing(map(markdown.inline, findings.added), 20)}")
    return "after " + ", and ".join(parts)


def _with_proof(findings: TestFindings, candidate: Candidate, tests: OldAndNewTests) -> TestFindings:
    check = None
    if not candidate.checks:
        line = "- No proof: no check was set"
    elif not tests.suite.adds_or_changes_tests:
        line = "- No proof: the work adds no test"
    else:
        check = tests.proving_check()
        line = "- No proof: no test of the work's was seen to fail without the change"
    if check:
        line = f"- Proof: the new tests fail without the change, in {markdown.inline(check.command)}"
    return replace(findings, proved=check is not None, evidence=(*findings.evidence, line))
