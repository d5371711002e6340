"""What the end of a run leads to, as a pure function of what happened and the time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from mdfleet import words
from mdfleet.agents.protocol import Fault
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model import markdown
from mdfleet.model.record import LONGEST_BACKOFF, Record, RunRecord, totals
from mdfleet.model.states import Block, Move
from mdfleet.runs.denials import denials
from mdfleet.store import actions
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import Request

# Runs that cost no attempt (parking, default answers, reminders) must end somewhere too.
MAX_UNATTENDED = 40
_LONGEST_SUMMARY = 8000
_PASSING = (Fault.THROTTLED, Fault.OVERLOADED)


@dataclass(frozen=True)
class RunResult:
    """How a run went."""

    interrupted: bool = False
    failure: str = ""  # a sentence, if the run itself failed
    hopeless: bool = False  # trying again would not help
    excuse: str = ""  # why its bad end is not the task's fault
    fault: Fault | None = None
    resets_at: float | None = None
    nearly_full: bool = False  # it was stopped to hand over
    output: str = ""
    converses: bool = False
    resumed: bool = False
    progressed: bool = False
    last_words: str = ""
    run: RunRecord | None = None
    denied: tuple[str, ...] = ()
    done: Request | None = None
    ask: Request | None = None
    plan: str | None = None  # PLAN.md, if this run was for planning
    stranded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Transition:
    move: Move
    why: str  # for a block, the question
    details: tuple[str, ...] = ()  # markdown for the task's file
    block: Block | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)

    def apply(self, board: Board, task_file: TaskFile, by: str) -> TaskFile:
        if self.block:
            return actions.block(board, task_file, self.block, by, self.why, *self.details, **self.changes)
        section = markdown.section("Message", *self.details) if self.details else ""
        return board.move(task_file, self.move, by, self.why, section, **self.changes)


def decide(report: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition:
    if report.ask and not (report.plan or "").strip():
        return _question(report.ask, record, now)
    if record.awaits and not report.ask:
        return Transition(Move.PARK, f"waits for {words.listing(record.awaits)}", changes={"rebase": True})
    if report.interrupted and not report.ask:
        return Transition(Move.INTERRUPT, "its work is kept", changes={"excused": record.excused + 1})
    if report.done or report.ask or not (report.failure or report.fault or report.converses or record.wanted):
        return _finished(report, record, resolved, now)
    if transition := _blameless(report, record, resolved, now):
        return transition
    if report.hopeless:
        return Transition(Move.BLOCK, report.failure, (markdown.code(report.output),), Block.FAILED)
    if record.wanted and not (report.failure and report.converses):
        return Transition(Move.PARK, f"waits for {words.listing(record.wanted)}", changes={"rebase": True})
    if report.failure:
        backoff = min(4.0**record.failures, 300)
        return setback(record, resolved, report.failure, markdown.code(report.output), retry_at=now + backoff)
    if not record.reminded:
        return Transition(Move.HAND_BACK, "it said neither done nor ask, and is reminded", changes={"reminded": True})
    question = (
        f"The agent stopped twice without handing in or asking. It said: {words.one_line(report.last_words, 300)}"
    )
    whole = markdown.quote(report.last_words) if len(report.last_words) > 300 else ""
    return Transition(Move.BLOCK, question, (whole, denials(record)), Block.FAILED)


def _blameless(report: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition | None:
    """The bad ends that cost no attempt."""
    afresh = {"conversation": None, "handing_over": False, "reminded": False}
    if report.fault is Fault.OVER_BUDGET and is_over_budget(record, resolved):
        return over_budget(resolved)
    if report.excuse and report.fault in _PASSING:
        # The task itself may be the cause, so these runs count towards its bound, and another task is tried first.
        streak = len(list(takewhile(lambda run: run.fault in _PASSING, reversed(record.runs))))
        changes: dict[str, Any] = {"retry_at": now + min(1 + 2.0**streak, LONGEST_BACKOFF)}
        return Transition(Move.INTERRUPT, f"{report.excuse.rstrip('.')}; no attempt is charged", changes=changes)
    if report.excuse or report.fault is Fault.OVER_BUDGET:
        why = report.excuse or "it has used its part of a shared budget"
        return Transition(
            Move.INTERRUPT, f"{why.rstrip('.')}; no attempt is charged", changes={"excused": record.excused + 1}
        )
    if report.nearly_full:
        return Transition(
            Move.HAND_BACK, "its context is nearly full; it is asked for notes", changes={"handing_over": True}
        )
    if record.handing_over:
        changes = afresh | {"handovers": record.handovers + 1}
        return Transition(Move.HAND_BACK, "a fresh run takes over from its notes", changes=changes)
    if report.fault is Fault.CONTEXT_FULL:
        overflows = 0 if report.resumed or report.progressed else record.overflows + 1
        if overflows > 1:
            question = "The task does not fit in the model's context. Shorten it or its notes, or choose another model."
            return Transition(
                Move.BLOCK, question, (markdown.code(report.output),), Block.FAILED, afresh | {"overflows": 0}
            )
        return Transition(
            Move.HAND_BACK, "its context is full; a fresh run takes over", changes=afresh | {"overflows": overflows}
        )
    if report.fault is Fault.LOST_CONVERSATION:
        return Transition(Move.HAND_BACK, "its conversation is gone; a fresh run takes over", changes=afresh)
    return None


def setback(record: Record, resolved: ResolvedSettings, what: str, details: str, **changes: Any) -> Transition:
    """A failure that goes back to whoever did the work, and costs an attempt."""
    if record.claimed_by:
        return Transition(Move.RETURN, what, (words.one_line(what, 2000), details), changes=changes | {"rebase": False})
    failures = record.failures + 1
    changes |= {"failures": failures, "reminded": False, "reviewed": False}
    if failures >= resolved.attempts:
        question = f"{what} That was attempt {failures} of {resolved.attempts}."
        return Transition(Move.BLOCK, question, (details, denials(record)), Block.FAILED, changes)
    return Transition(Move.HAND_BACK, what, (words.one_line(what, 2000), details), changes=changes)


def refusal(record: Record, resolved: ResolvedSettings) -> Transition | None:
    """Why a task must not have another run."""
    if is_over_budget(record, resolved):
        return over_budget(resolved)
    if record.unattended - record.excused >= MAX_UNATTENDED + resolved.attempts:
        return Transition(Move.BLOCK, f"It has had {record.unattended} runs without finishing.", block=Block.FAILED)
    return None


def is_over_budget(record: Record, resolved: ResolvedSettings) -> bool:
    return bool(resolved.budget and totals(record.runs).exhausts(resolved.budget))


def over_budget(resolved: ResolvedSettings) -> Transition:
    question = f"It has used up its budget of {resolved.budget}. Its work is kept."
    return Transition(Move.BLOCK, question, block=Block.BUDGET)


def _question(ask: Request, record: Record, now: float) -> Transition:
    changes = {"options": ask.options, "default": ask.default, "default_at": now + ask.after, "reminded": False}
    default = ""
    if ask.default is not None:
        default = f"Without an answer by {words.moment(now + ask.after)}, it takes: {words.one_line(ask.default, 500)}"
    return Transition(Move.BLOCK, ask.text, (default, denials(record)), Block.QUESTION, changes)


def _finished(report: RunResult, record: Record, resolved: ResolvedSettings, now: float) -> Transition:
    request = report.ask or report.done
    summary = words.shorten(words.printable(request.text if request else report.last_words).strip(), _LONGEST_SUMMARY)
    if report.plan is not None:
        details = (markdown.quote(summary), markdown.quote(report.plan) or "PLAN.md is empty.")
        changes = {"options": ("yes",), "reminded": False}
        return Transition(Move.BLOCK, "Approve this plan?", details, Block.PLAN, changes)
    if report.stranded:
        return setback(record, resolved, stranded(report.stranded), "")
    return hand_in_round(record, request or Request("done", summary), now)


def stranded(paths: tuple[str, ...]) -> str:
    return (
        f"This cannot land: {words.listing(paths)}. "
        "Undo work in a submodule, remove a nested repository's .git, and finish or abort a rebase."
    )


def hand_in_round(record: Record, done: Request, now: float) -> Transition:
    """One round of work. Its summary is added to that of earlier rounds, which tells what the work is about."""
    latest = words.shorten(words.printable(done.text).strip(), _LONGEST_SUMMARY)
    earlier = "" if done.amend or record.summary in latest else record.summary
    parts = [earlier] if latest in earlier else [earlier, latest]
    summary = words.shorten("\n\n".join(parts).strip(), 2 * _LONGEST_SUMMARY)
    transition = hand_in(record, summary, now)
    subject = words.one_line(done.subject, 200) or record.subject
    return replace(transition, why=latest, changes={**transition.changes, "subject": subject})


def hand_in(record: Record, summary: str, now: float) -> Transition:
    # Work that is back from a conflict keeps its place in line, or it could lose the same race for ever.
    handed_in = now if record.suspect else record.handed_in or now
    changes = {"summary": summary, "handed_in": handed_in, "reminded": False, "reviewed": False, "wanted": ()}
    return Transition(Move.SUBMIT if record.member else Move.HAND_IN, summary, changes=changes)
