"""What the end of a reviewer's run leads to. Like `policy.py`, this is pure.

A review's step is never blocked. However it ends, it submits a verdict, and its parent deals with that.
"""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.record import Record, Review, Verdict
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.runs.result import RunResult

_LONGEST_TEXT = 8000


def decide(result: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition:
    verdict = no_verdict(record, resolved.agent.name, "It ended without `mdfleet approve` or `mdfleet reject`.")
    stands = not (result.ask or result.interrupted or result.checkout_changes)
    if stands and result.reject:  # A reviewer that has said both has a doubt.
        return _submit(record, replace(verdict, kind="reject", text=result.reject.text))
    if stands and result.approve:
        doubt = words.one_line(result.approve.doubt, 1000)
        return _submit(record, replace(verdict, kind="approve", text=result.approve.text, doubt=doubt))

    # Limits, failures and reminders are handled as for any run. What the reviewer left in its worktree does not count.
    transition = policy.decide(replace(result, stranded=""), record, resolved, now)
    question = transition.record.question
    if transition.move is Move.SUBMIT:
        return _submit(record, verdict)
    if transition.move is not Move.BLOCK:
        return transition
    if question.kind is Block.QUESTION:
        verdict = replace(verdict, kind="ask", question=question)
    return _submit(record, replace(verdict, text=transition.why, details=transition.details))


def no_verdict(step: Record, reviewer: str, why: str) -> Verdict:
    """`step` is the record of the review's step. `reviewer` is the name to use if the step has had no run."""
    assert step.step
    if step.runs:
        last = step.runs[-1]
        reviewer = f"{last.agent} ({last.model})" if last.model else last.agent
    return Verdict("none", why, reviewer, step.step.base)


def _submit(record: Record, verdict: Verdict) -> Transition:
    verdict = replace(verdict, text=words.shorten(words.printable(verdict.text).strip(), _LONGEST_TEXT))
    return Transition(Move.SUBMIT, verdict.text, replace(record, review=Review(verdicts=(verdict,))))
