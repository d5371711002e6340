"""Whose approval work needs before it lands, and the question with which a person is asked for theirs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import Repository
from mdfleet.landing import evidence
from mdfleet.model import globs, markdown
from mdfleet.model.record import Question, Record, TestFindings
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition

_LONGEST_DIFF = 30_000
_LONGEST_STAT = 4000


def needs_reviewer(record: Record, resolved: ResolvedSettings) -> bool:
    """A person's yes stands in for the reviewer's."""
    return bool(resolved.reviewer) and not (record.is_approved_by_reviewer or record.approvals.review)


def needs_person(record: Record, resolved: ResolvedSettings, paths: Sequence[str]) -> bool:
    if record.approvals.review:
        return False
    return resolved.land == "review" or bool(reasons_to_hold(record, resolved, paths))


def reasons_to_hold(record: Record, resolved: ResolvedSettings, paths: Sequence[str]) -> list[str]:
    """A sentence for each key that holds this work for a person."""
    reasons = []
    tests = record.tests
    if resolved.test_changes == "hold" and tests.old_tests_pass is False and not record.is_approved_by_reviewer:
        reasons.append(f"The work changes what the tests demand, in {words.listing([*tests.changed, *tests.added])}.")
    held = [path for path in paths if globs.matches(resolved.settings.hold, path)]
    if held:
        reasons.append(f"`hold` covers {words.listing(held)}.")
    return reasons


def with_findings(record: Record, resolved: ResolvedSettings, tests: TestFindings) -> Record:
    """An approval does not cover a failure of the old tests that came after it, as when the target gained a test."""
    is_new_failure = tests.old_tests_pass is False and record.tests.old_tests_pass is not False
    if is_new_failure and resolved.test_changes == "hold":
        approvals = replace(record.approvals, review=False)
        record = replace(record, approvals=approvals, review=replace(record.review, stage="none"))
    return replace(record, tests=tests)


def ask_person(
    repo: Repository,
    task_id: str,
    record: Record,
    land: str,
    commit: str,
    results: Sequence[str],
    reasons: Sequence[str],
) -> Transition:
    """Block a task until a person has read the evidence and the diff of `commit`."""
    diff = repo.diff(f"{commit}^", commit)
    stat = repo.diff(f"{commit}^", commit, "--stat")
    results = results or [evidence.NO_CHECK]
    details = [
        markdown.quote(record.work.summary),
        "\n".join([*results, *evidence.tests_and_reviews(record), *evidence.effort(record)]),
        evidence.old_tests_output(record),
        markdown.code(words.tail(stat, _LONGEST_STAT)),
        markdown.code(diff[:_LONGEST_DIFF], "diff"),
    ]
    if len(stat) > _LONGEST_STAT:
        details.append(f"The list of files is cut short. See all of it with `mdfleet task {task_id} files`.")
    if len(diff) > _LONGEST_DIFF:
        details.append(f"The diff is cut short. See all of it with `mdfleet task {task_id} diff`.")
    where = "a branch of its own" if land == "branch" else record.claim.target
    asked = f"Land this on {where}?"
    if land == "pr":
        asked = f"Send this as a pull request into {where}?"
    text = " ".join([*reasons, asked, words.one_line(record.work.summary, 300)])
    return Transition.block(record, Question(Block.REVIEW, text, options=("yes",), commit=commit), *details)
