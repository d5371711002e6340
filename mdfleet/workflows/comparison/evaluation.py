"""Evaluates one entry as landing would, with the gates and then the checks, on the base that all entries share."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.checks import check
from mdfleet.checks.checker import Checker
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.repository import Repository
from mdfleet.workflows.comparison.state import DiffSize, EntryResult
from mdfleet.workflows.context import WorkflowContext

_LONGEST_OUTPUT = 1500


@dataclass(frozen=True)
class Evaluation:
    result: EntryResult
    note: str = ""
    output: str = ""


def evaluate(context: WorkflowContext, base: str, work: str) -> Evaluation:
    try:
        if not context.repo.changes(base, work):
            return Evaluation(EntryResult.UNCHANGED)
        objection = context.objection(base, work, context.resolved.settings.shared)
        if objection:
            return Evaluation(EntryResult.REFUSED, f"It cannot land: {objection}.")
        return _run_checks(context, work)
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


def _run_checks(context: WorkflowContext, work: str) -> Evaluation:
    parent = context.parent
    checks = check.all_checks(parent, context.resolved)
    if not checks:
        return Evaluation(EntryResult.UNCHECKED)

    checker = Checker(context.board, parent.record.claim.repo, f"{parent.id} entries", context.is_cancelled)
    try:
        failure = checker.confirmed_failure(work, checks)
    finally:
        # The worktree is deleted, so that no entry passes because of files that another entry's check left there.
        checker.dispose()
    if not failure:
        return Evaluation(EntryResult.PASSED)
    output = words.tail(failure.ended.tail, _LONGEST_OUTPUT)
    return Evaluation(EntryResult.FAILED, f"{failure.subject} {failure.ended}.", output)
