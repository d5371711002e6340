"""Judging one entry as landing would: the gate, then the checks, on the base that all entries share."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.errors import MdfleetError, is_passing
from mdfleet.repo.repository import Repository
from mdfleet.supervisor import stack
from mdfleet.supervisor.checks import Checker
from mdfleet.supervisor.crew import Crew
from mdfleet.workflows.comparison.state import Result, Size


@dataclass(frozen=True)
class Finding:
    result: Result
    note: str = ""
    output: str = ""


def size(repo: Repository, base: str, work: str) -> Size:
    """A binary file has no lines."""
    counts = [line.split("\t")[:2] for line in repo.diff(base, work, "--numstat").split("\n") if line]
    added, removed = (sum(int(pair[side]) for pair in counts if pair[side].isdigit()) for side in (0, 1))
    return Size(len(counts), added, removed)


def judge(crew: Crew, base: str, work: str) -> Finding:
    try:
        return _gate(crew, base, work) or _check(crew, work)
    except MdfleetError as error:
        if is_passing(error):
            raise
        return Finding(Result.FAILED, "It could not be checked.", words.tail(str(error), 1500))


def _gate(crew: Crew, base: str, work: str) -> Finding | None:
    if not crew.repo.changes(base, work):
        return Finding(Result.UNCHANGED)
    objection = crew.objection(base, work, crew.terms.settings.shared)
    return Finding(Result.REFUSED, f"It cannot land: {objection}.") if objection else None


def _check(crew: Crew, work: str) -> Finding:
    lead = crew.lead
    checks = stack.all_checks(lead, crew.terms)
    if not checks:
        return Finding(Result.UNCHECKED)
    checker = Checker(crew.board, lead.record.repo, f"{lead.id} entries", crew.called_off)
    try:
        failure = checker.surely(work, checks)
    finally:
        checker.dispose()  # so that no entry passes on what another's check left behind
    if failure:
        return Finding(Result.FAILED, f"{failure.subject} {failure.ended}.", words.tail(failure.ended.tail, 1500))
    return Finding(Result.PASSED)
