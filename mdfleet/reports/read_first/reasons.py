"""The reasons to read one landing, and how much each weighs."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.model import markdown
from mdfleet.model.record import LandedCommit, TestFindings
from mdfleet.reports.read_first.commit_diff import CommitDiff
from mdfleet.reports.read_first.dependencies import new_dependencies
from mdfleet.reports.read_first.edited_tests import find_edits
from mdfleet.reports.read_first.reason import Reason, ReasonKind
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)

_MANY_LINES = 300
_MANY_FILES = 15
_LOCK_FILE = re.compile(r"(?:\.lock|\.lockb|\.lockfile|-lock\.json|-lock\.yaml|shrinkwrap\.json|\bgo(?:\.work)?\.sum)$")


def find_reasons(landed: LandedCommit, diff: CommitDiff | None, denials: int, failures: int) -> list[Reason]:
    """The weightiest comes first. `diff` is None if the commit is gone."""
    reasons = list(_from_the_diff(diff, landed.tests))
    reasons += _doubts(landed)
    if landed.tests.old_tests_pass is False:
        reasons.append(broken_tests(landed.tests))
    if landed.tests.proved is False:
        reasons.append(Reason(ReasonKind.NO_PROOF, 20, "No proof: no test of this work fails without its change."))
    if denials:
        text = f"Its agent was denied {words.plural(denials, 'tool call')}."
        reasons.append(Reason(ReasonKind.DENIALS, min(10 + denials, 20), text))
    if failures:
        text = f"Retries: it landed after {words.plural(failures, 'failed attempt')}."
        reasons.append(Reason(ReasonKind.RETRIES, min(5 * failures, 20), text))
    return sorted(reasons, key=lambda reason: -reason.weight)


def broken_tests(tests: TestFindings) -> Reason:
    """This weighs more than all the other reasons together."""
    text = "Changed tests: the old tests fail on the new code."
    if tests.changed:
        text += f" It changed {_names(tests.changed)}."
    if tests.added:
        text += f" It added {_names(tests.added)}."
    return Reason(ReasonKind.BROKEN_TESTS, 1000, text)


def broke_tests_unseen(task_file: TaskFile) -> bool:
    """Whether the old tests fail on a finished task's landing, which no person has approved or undone."""
    record = task_file.record
    if not record.landing.commit or record.tests.old_tests_pass is not False:
        return False
    return not (record.approvals.review or record.landing.undone_by)


def _from_the_diff(diff: CommitDiff | None, tests: TestFindings) -> Iterator[Reason]:
    if not diff:
        return
    yield from _size(diff)
    try:
        if tests.old_tests_pass is not False:
            yield from _edited_tests(diff, tests)
        names = new_dependencies(diff)
    except MdfleetError as error:
        logger.debug("a file that landed cannot be read: %s", error)
        return
    if names:
        yield Reason(ReasonKind.DEPENDENCIES, 25, f"New dependencies: {_names(names, 10)}.")


def _size(diff: CommitDiff) -> Iterator[Reason]:
    """Lock files do not count, and neither do files whose contents are the same, such as renamed ones."""
    edited = [file for file in diff.files if file.change.blob != file.change.old.blob]
    counted = [file for file in edited if not _LOCK_FILE.search(file.change.path)]
    lines = sum(file.lines for file in counted)
    times_the_limit = max(lines / _MANY_LINES, len(counted) / _MANY_FILES)
    if times_the_limit >= 1:
        text = f"Large size: {words.plural(lines, 'line')} in {words.plural(len(counted), 'file')}."
        yield Reason(ReasonKind.SIZE, min(5 + 2 * times_the_limit, 25), text)


def _edited_tests(diff: CommitDiff, tests: TestFindings) -> Iterator[Reason]:
    edits = find_edits(diff, tests)
    clauses = []
    if edits.skipping:
        clauses.append(f"adds a skip or `.only` to {_names(edits.skipping)}")
    if edits.deleted:
        clauses.append(f"deletes {_names(edits.deleted)}")
    if edits.rewritten:
        clauses.append(f"removes or changes lines of {_names(edits.rewritten)}")
    if clauses:
        weight = 40 if edits.skipping or edits.deleted else 30
        yield Reason(ReasonKind.CHANGED_TESTS, weight, f"Changed tests: it {'; it '.join(clauses)}.")


def _doubts(landed: LandedCommit) -> Iterator[Reason]:
    verdicts = landed.review.verdicts
    if not verdicts:
        return
    last = verdicts[-1]
    if last.doubt:
        yield Reason(ReasonKind.REVIEWER, 30, f"The reviewer approved it with a doubt: {last.doubt}")
    doubts = [verdict for verdict in verdicts if verdict.kind in ("reject", "ask")]
    if last.kind == "approve" and not doubts:
        return

    if last.kind == "approve":
        weight = min(10 + 5 * len(doubts), 25)
        text = f"The reviewer approved it only after {_count_doubts([doubt.kind for doubt in doubts])}."
    else:
        weight = 50
        opening = "A person approved it" if landed.approved else "It landed"
        endings = {
            "reject": "over the reviewer's rejection",
            "ask": "after the reviewer's question",
            "none": "with no verdict from the reviewer",
        }
        text = f"{opening} {endings[last.kind]}."
    if doubts:
        text += f" {words.one_line(doubts[-1].reviewer)} said: {words.one_line(doubts[-1].text, 300)}"
    yield Reason(ReasonKind.REVIEWER, weight, text)


def _count_doubts(kinds: list[str]) -> str:
    counts = {"rejection": kinds.count("reject"), "question": kinds.count("ask")}
    return " and ".join(words.plural(count, noun) for noun, count in counts.items() if count)


def _names(names: Iterable[str], limit: int = 5) -> str:
    return words.listing(map(markdown.inline, names), limit)
