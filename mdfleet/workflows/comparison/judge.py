"""Judging one entry as landing would: the gate, then the checks, on the base that all entries share."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.checks import check
from mdfleet.checks.checker import Checker
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.repository import Repository
from mdfleet.workflows.comparison.state import EntryResult, Size
from mdfleet.workflows.context import WorkflowContext


@dataclass(frozen=True)
class Judgement:
    result: EntryResult
    note: str = ""
    output: str = ""


def size(repo: Repository, base: str, work: str) -> Size:
    """A binary file has no lines."""
    counts = [line.split("\t")[:2] for line in repo.diff(base, work, "--numstat").split("\n") if line]
    added, removed = (sum(int(pair[side]) for pair in counts if pair[side].isdigit()) for side in (0, 1))
    return Size(len(counts), added, removed)


def judge(context: WorkflowContext, base: str, work: str) -> Judgement:
    try:
        return _gate(context, base, work) or _check(context, work)
    except MdfleetError as error:
        if is_transient(error):
            raise
        return Judgement(EntryResult.FAILED, "It could not be checked.", words.tail(str(error), 1500))


def _gate(context: WorkflowContext, base: str, work: str) -> Judgement | None:
    if not context.repo.changes(base, work):
        return Judgement(EntryResult.UNCHANGED)
    objection = context.objection(base, work, context.resolved.settings.shared)
    return Judgement(EntryResult.REFUSED, f"It cannot land: {objection}.") if objection else None


def _check(context: WorkflowContext, work: str) -> Judgement:
    lead = context.lead
    checks = check.all_checks(lead, context.resolved)
    if not checks:
        return Judgement(EntryResult.UNCHECKED)
    checker = Checker(context.board, lead.record.claim.repo, f"{lead.id} entries", context.called_off)
    try:
        failure = checker.surely(work, checks)
    finally:
        checker.dispose()  # so that no entry passes on what another's check left behind
    if failure:
        return Judgement(
            EntryResult.FAILED, f"{failure.subject} {failure.ended}.", words.tail(failure.ended.tail, 1500)
        )
    return Judgement(EntryResult.PASSED)
