"""What the end of a run leads to. Every function here is pure.

`decide` tries its rules from top to bottom, and `tests/runs/test_policy.py` has them as a table.
"""

from __future__ import annotations

import shlex
from dataclasses import replace
from itertools import takewhile

from mdfleet import words
from mdfleet.agents.protocol import Fault
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model import markdown
from mdfleet.model.record import LONGEST_BACKOFF, Question, Record, TestFindings
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.model.usage import totals
from mdfleet.runs.denials import explain_denials
from mdfleet.runs.result import RunResult
from mdfleet.store.run_folder import AgentRequest

# Parking, default answers and reminders cost no attempt, so they need a limit of their own.
MAX_UNATTENDED = 40
_LONGEST_SUMMARY = 8000
_LONGEST_FAILURE_BACKOFF = 300
_BUSY_PROVIDER = (Fault.THROTTLED, Fault.OVERLOADED)


def decide(result: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition:
    if result.checkout_changes:
        return _block_for_checkout(result, record)
    if record.is_to_be_steered and result.run and not record.relations.awaits:
        return _resume_with_message(result, record, now)
    if result.ask:
        return _ask_person(result.ask, record, now)
    if record.relations.awaits:
        return park(record, f"waits for {words.listing(record.relations.awaits)}")
    if result.interrupted:
        return Transition(Move.INTERRUPT, "its work is kept", _excused(record))

    command_succeeded = not (result.converses or result.failure or result.fault or record.claim.wanted)
    if result.done or command_succeeded:
        return _finish(result, record, resolved, now)

    free_retry = _after_limit(result, record, resolved, now) or _after_full_context(result, record)
    if free_retry:
        return free_retry
    if result.permanent:
        return Transition.block(record, Question(Block.FAILED, result.failure), markdown.code(result.output))

    # A plain command fails when a file is denied to it. An agent is told to stop, so its failure is a real one.
    agent_failed = result.converses and result.failure
    if record.claim.wanted and not agent_failed:
        return park(record, f"waits for {words.listing(record.claim.wanted)}")
    if result.failure:
        backoff = min(4.0**record.attempts.failures, _LONGEST_FAILURE_BACKOFF)
        return fail_attempt(_retrying_at(record, now + backoff), resolved, result.failure, markdown.code(result.output))
    return _remind(result, record)


def refuse_run(record: Record, resolved: ResolvedSettings) -> Transition | None:
    """Block a task that must not have another run."""
    if is_over_budget(record, resolved):
        return block_for_budget(record, resolved)
    attempts = record.attempts
    if attempts.unattended - attempts.excused >= MAX_UNATTENDED + resolved.attempts:
        why = f"It has had {attempts.unattended} runs without finishing."
        return Transition.block(record, Question(Block.FAILED, why))
    return None


def fail_attempt(record: Record, resolved: ResolvedSettings, what: str, details: str = "") -> Transition:
    """Send failed work back to whoever did it. It costs an agent an attempt, and the last attempt blocks the task."""
    message = (words.one_line(what, 2000), details)
    if record.claim.person:
        never_rebased = replace(record.claim, rebase=False)  # a person's worktree is not changed under them
        return Transition(Move.RETURN, what, replace(record, claim=never_rebased), message)

    failures = record.attempts.failures + 1
    record = replace(
        record.with_outcome("failed"),
        attempts=replace(record.attempts, failures=failures, reminded=False),
        approvals=replace(record.approvals, review=False),
    )
    if failures < resolved.attempts:
        return Transition(Move.HAND_BACK, what, record, message)
    allowed = max(failures, resolved.attempts)  # Each entry of `escalate` has had a try, whatever `attempts` says.
    why = f"{what} That was attempt {failures} of {allowed}."
    return Transition.block(record, Question(Block.FAILED, why), details, explain_denials(record))


def send_back(record: Record, why: str, *details: str) -> Transition:
    """Send work back to whoever did it, at no cost."""
    move = Move.RETURN if record.claim.person else Move.HAND_BACK
    return Transition(move, why, record, details)


def park(record: Record, why: str) -> Transition:
    """Return a task to `todo/`. It goes on later, on top of whatever has landed meanwhile."""
    return Transition(Move.PARK, why, needing_rebase(record))


def check_again(record: Record, why: str) -> Transition:
    """Send work through the merge queue again, without a run, once its paths are free."""
    return park(replace(record, landing=replace(record.landing, ready=True)), why)


def needing_rebase(record: Record) -> Record:
    return replace(record, claim=replace(record.claim, rebase=True))


def hand_in_round(record: Record, done: AgentRequest, now: float) -> Transition:
    """Hand in one round of work. Its summary is added to those of earlier rounds, which say what the work is for."""
    latest = _clean_summary(done.text)
    summary = _joined(record.work.summary, latest, done.amend)

    subject = words.one_line(done.subject, 200)
    if record.pull_request.number:  # This round is a commit of its own, and an answer to the reviewers.
        pull = record.pull_request
        answer = _joined(pull.answer, latest, done.amend or pull.is_answer_posted)
        record = replace(record, pull_request=replace(pull, answer=answer, is_answer_posted=False))
    elif not subject:
        subject = record.work.subject
    record = replace(record, work=replace(record.work, subject=subject))
    return replace(hand_in(record, summary, now), why=latest)


def hand_in(record: Record, summary: str, now: float) -> Transition:
    # Mended work keeps its place in line. A person's does not, since their time is counted up to the hand-in.
    keeps_its_place = record.work.handed_in and not record.claim.person
    handed_in = record.work.handed_in if keeps_its_place else now
    record = replace(
        _reminded(record, False),
        work=replace(record.work, summary=summary, handed_in=handed_in),
        approvals=replace(record.approvals, review=False),
        tests=TestFindings(),
        review=replace(record.review, stage="none", results=()),
        claim=replace(record.claim, wanted=()),
    )
    move = Move.SUBMIT if record.step else Move.HAND_IN
    return Transition(move, summary, record)


def _finish(result: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition:
    request = result.done or AgentRequest("done", result.last_words)
    if result.plan is not None:
        question = Question(Block.PLAN, "Approve this plan?", options=("yes",))
        summary = markdown.quote(_clean_summary(request.text))
        plan = markdown.quote(result.plan) or "PLAN.md is empty."
        return Transition.block(_reminded(record, False), question, summary, plan)
    if result.stranded:
        return fail_attempt(record, resolved, result.stranded)
    return hand_in_round(record, request, now)


def _resume_with_message(result: RunResult, record: Record, now: float) -> Transition:
    """The agent has not read an urgent message, so however its run ended, it goes on. A summary is kept."""
    if result.done and result.plan is None:
        record = hand_in_round(record, result.done, now).record
    why = "to read a message; no attempt is charged"
    return Transition(Move.INTERRUPT, why, _excused(_reminded(record, False)))


def _ask_person(ask: AgentRequest, record: Record, now: float) -> Transition:
    due = now + ask.after
    question = Question(Block.QUESTION, ask.text, tuple(ask.options), ask.default, due)
    on_default = ""
    if ask.default is not None:
        on_default = f"Without an answer by {words.local_time(due)}, it takes: {words.one_line(ask.default, 500)}"
    return Transition.block(_reminded(record, False), question, on_default, explain_denials(record))


def _after_limit(result: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition | None:
    """Decide for a run that a budget, its provider or the machine has ended. Return None for any other run."""
    reason = result.retryable_reason
    if result.fault is Fault.OVER_BUDGET:
        if is_over_budget(record, resolved):
            return block_for_budget(record, resolved)
        reason = reason or "it has used its part of a shared budget"
    if not reason:
        return None

    why = f"{reason.rstrip('.')}; no attempt is charged"
    if result.fault not in _BUSY_PROVIDER:
        return Transition(Move.INTERRUPT, why, _excused(record))
    # The task itself may be what overloads the provider. So the run is not excused, and other tasks go first.
    streak = list(takewhile(lambda run: run.fault in _BUSY_PROVIDER, reversed(record.runs)))
    backoff = min(1 + 2.0 ** len(streak), LONGEST_BACKOFF)
    return Transition(Move.INTERRUPT, why, _retrying_at(record, now + backoff))


def _after_full_context(result: RunResult, record: Record) -> Transition | None:
    """Decide for a run whose conversation cannot go on. Return None for any other run."""
    conversation = record.conversation
    if result.nearly_full:
        record = replace(record, conversation=replace(conversation, handing_over=True))
        return Transition(Move.HAND_BACK, "its context is nearly full; it is asked for notes", record)

    def afresh(handovers: int = conversation.handovers, overflows: int = conversation.overflows) -> Record:
        fresh = replace(conversation, id=None, handing_over=False, handovers=handovers, overflows=overflows)
        return replace(_reminded(record, False), conversation=fresh)

    if conversation.handing_over:
        why = "a fresh run takes over from its notes"
        return Transition(Move.HAND_BACK, why, afresh(handovers=conversation.handovers + 1))
    if result.fault is Fault.LOST_CONVERSATION:
        return Transition(Move.HAND_BACK, "its conversation is gone; a fresh run takes over", afresh())
    if result.fault is not Fault.CONTEXT_FULL:
        return None

    prompt_was_too_long = not result.resumed and not result.progressed
    overflows = conversation.overflows + 1 if prompt_was_too_long else 0
    if overflows <= 1:
        return Transition(Move.HAND_BACK, "its context is full; a fresh run takes over", afresh(overflows=overflows))
    why = "The task does not fit in the model's context. Shorten it or its notes, or choose another model."
    return Transition.block(afresh(overflows=0), Question(Block.FAILED, why), markdown.code(result.output))


def _remind(result: RunResult, record: Record) -> Transition:
    """Remind an agent that stopped without `mdfleet done` or `mdfleet ask`. The second time, block its task."""
    if not record.attempts.reminded:
        return Transition(Move.HAND_BACK, "it said neither done nor ask, and is reminded", _reminded(record, True))
    why = f"The agent stopped twice without handing in or asking. It said: {words.one_line(result.last_words, 300)}"
    in_full = markdown.quote(result.last_words) if len(result.last_words) > 300 else ""
    record = record.with_outcome("failed")
    return Transition.block(record, Question(Block.FAILED, why), in_full, explain_denials(record))


def is_over_budget(record: Record, resolved: ResolvedSettings) -> bool:
    return resolved.budget is not None and totals(record.runs).exhausts(resolved.budget)


def block_for_budget(record: Record, resolved: ResolvedSettings) -> Transition:
    why = f"It has used up its budget of {resolved.budget}. Its work is kept."
    return Transition.block(record, Question(Block.BUDGET, why))


def _block_for_checkout(result: RunResult, record: Record) -> Transition:
    changes = result.checkout_changes
    what = words.one_line(words.listing([change.what for change in changes]), 1000)
    why = f"The agent ran git in your own checkout, outside its worktree: it {what}. No check has seen that."
    commands = [shlex.join(["cd", record.claim.repo]), *(change.way_back for change in changes)]
    way_back = "mdfleet has undone nothing. This is the way back:"
    return Transition.block(record, Question(Block.FAILED, why), way_back, markdown.code("\n".join(commands), "sh"))


def _joined(earlier: str, latest: str, replaces: bool) -> str:
    if replaces or earlier in latest:
        summary = latest
    elif latest in earlier:
        summary = earlier
    else:
        summary = f"{earlier}\n\n{latest}"
    return words.shorten(summary.strip(), 2 * _LONGEST_SUMMARY)


def _clean_summary(text: str) -> str:
    return words.shorten(words.printable(text).strip(), _LONGEST_SUMMARY)


def _reminded(record: Record, reminded: bool) -> Record:
    return replace(record, attempts=replace(record.attempts, reminded=reminded))


def _excused(record: Record) -> Record:
    return replace(record, attempts=replace(record.attempts, excused=record.attempts.excused + 1))


def _retrying_at(record: Record, moment: float) -> Record:
    return replace(record, attempts=replace(record.attempts, retry_at=moment))
