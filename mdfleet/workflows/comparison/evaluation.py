"""Evaluates one entry as landing would, with the gates and then the checks, on the base that all entries share."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.checks import check
from mdfleet.checks.checker import Checker
from mdfleet.checks.old_tests import OldAndNewTests
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.repository import Repository
from mdfleet.model import markdown
from mdfleet.workflows.comparison.state import DiffSize, EntryResult
from mdfleet.workflows.context import WorkflowContext

_LONGEST_OUTPUT = 1500


@dataclass(frozen=True)
class Evaluation:
    result: EntryResult
    note: str = ""
    output: str = ""
    weakened_tests: bool | None = None


def evaluate(context: WorkflowContext, base: str, work: str) -> Evaluation:
    try:
        if not context.repo.changes(base, work):
            return Evaluation(EntryResult.UNCHANGED)
        objection = context.objection(base, work, context.resolved.settings.shared)
        if objection:
            return Evaluation(EntryResult.REFUSED, f"It cannot land: {objection}.")
        return _run_checks(context, base, work)
    except MdfleetError as error:
        if is_transient(error):
            raise
        return Evaluation(EntryResult.FAILED, "It could not be checked.", words.tail(str(error), _LONGEST_OUTPUT))


def measure_diff(repo: Repository, base: str, work: str) -> DiffSize:
    files = added = removed = 0
    for line in repo.diff(base, work, "--numstat").split("\n"):
        if not line:
            continue
        files += 1
        plus, minus, _ = line.split("\t", 2)
        if plus.isdigit():  # For a binary file, git prints dashes in place of the counts.
            added += int(plus)
            removed += int(minus)
    return DiffSize(files, added, removed)


def _run_checks(context: WorkflowContext, base: str, work: str) -> Evaluation:
    parent = context.parent
    checks = check.all_checks(parent, context.resolved)
    if not checks:
        return Evaluation(EntryResult.UNCHECKED)

    checker = Checker(context.board, parent.record.claim.repo, f"{parent.id} entries", context.is_cancelled)
    try:
        failure = checker.confirmed_failure(work, checks)
        if failure:
            return Evaluation(EntryResult.FAILED, f"{failure.subject} {failure.ended}.", _output_of(failure))
        return _run_old_tests(OldAndNewTests(checker, context.repo, base, work, checks, context.resolved.settings))
    finally:
        # The worktree is deleted, so that no entry passes because of files that another entry's check left there.
        checker.dispose()


def _run_old_tests(tests: OldAndNewTests) -> Evaluation:
    failure = tests.old_tests_failure()
    if not failure:
        return Evaluation(EntryResult.PASSED, weakened_tests=False)
    touched = words.listing(map(markdown.inline, [*tests.suite.changed, *tests.suite.added]))
    note = f"It changed what the tests demand, in {touched}. {failure.subject} {failure.ended} with the old tests."
    return Evaluation(EntryResult.PASSED, note, _output_of(failure), weakened_tests=True)


def _output_of(failure: check.Failure) -> str:
    return words.tail(failure.ended.tail, _LONGEST_OUTPUT)
