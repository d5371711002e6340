"""What a reviewer's verdict leads to."""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import Repository
from mdfleet.landing import approval
from mdfleet.model import markdown
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Move
from mdfleet.model.transition import Transition
from mdfleet.runs import policy

_REJECTED = "The reviewer rejected the work."
_TO_THE_AUTHOR = "Make these changes and hand the work in again. If the reviewer is wrong, say why in your summary."


def decide(repo: Repository, task_id: str, record: Record, resolved: ResolvedSettings) -> Transition:
    verdict = record.review.verdicts[-1]
    if verdict.kind == "approve":
        return Transition(Move.APPROVE, verdict.text, record)

    rounds = record.attempts.reviews + 1
    record = replace(record, attempts=replace(record.attempts, reviews=rounds))
    was_last_round = rounds >= resolved.settings.review_rounds
    if verdict.question:
        asks = f"The reviewer, {words.one_line(verdict.reviewer)}, asks this. Your answer goes to a new review."
        if was_last_round:  # Default answers must not keep reviews going for ever.
            return block_until_answered(record, replace(verdict.question, default=None), asks)
        return block_until_answered(record, verdict.question, asks, *verdict.details)

    if verdict.kind == "reject":
        record = record.with_outcome("failed")
        if not was_last_round:
            why = f"{_REJECTED} {verdict.text}"
            return policy.send_back(record, why, _REJECTED, markdown.quote(verdict.text), _TO_THE_AUTHOR)
        why = f"{_REJECTED} That was round {rounds} of {resolved.settings.review_rounds}."
        explanation: tuple[str, ...] = (markdown.quote(verdict.text),)
    else:
        why = f"The reviewer gave no verdict. {words.one_line(verdict.text, 300)}"
        explanation = verdict.details
    work = record.work.commit
    paths = [change.path for change in repo.changes(f"{work}^", work)]
    reasons = [why, *approval.reasons_to_hold(record, resolved, paths)]
    question = approval.ask_person(repo, task_id, record, resolved.land, work, record.review.results, reasons)
    return replace(question, details=(*explanation, *question.details))


def block_until_answered(record: Record, question: Question, *details: str) -> Transition:
    """Block a task in such a way that its review goes on afterwards, without another run of its author."""
    record = replace(record, landing=replace(record.landing, ready=True))
    return Transition.block(record, replace(question, for_review=True), *details)
