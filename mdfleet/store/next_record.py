"""The record with which a task goes on after an answer, a retry or a follow-up. Nothing here writes a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdfleet.model.experiment import trials_to_drop
from mdfleet.model.record import Approvals, Record, Relations, WorkflowProgress
from mdfleet.model.states import Block, State
from mdfleet.store.task_file import TaskFile


def with_fresh_attempts(record: Record) -> Record:
    return replace(
        record,
        attempts=replace(record.attempts, failures=0, unattended=0, reviews=0, reminded=False, retry_at=0.0),
        landing=replace(record.landing, ready=False),
    )


def overruling(record: Record, keys: Sequence[str]) -> Record:
    """Let the task run despite keys such as `draft: true`."""
    approvals = record.approvals
    return replace(record, approvals=replace(approvals, overruled=(*approvals.overruled, *keys)))


def approved(record: Record) -> Record:
    """The record after a yes to its question."""
    question = record.question
    approvals = record.approvals
    if question.held_by:
        return overruling(record, question.held_by)
    if question.kind is Block.PLAN:
        return replace(record, approvals=replace(approvals, plan=True))
    if question.kind is Block.REVIEW:
        approvals = replace(approvals, review=True)
    elif question.kind is Block.LANDING:
        approvals = replace(approvals, waived=tuple(sorted({*approvals.waived, *record.work.doubted})))
    else:
        return record
    return replace(record, approvals=approvals, landing=replace(record.landing, ready=True))


def drops_in_answer(task_file: TaskFile, text: str) -> tuple[int, ...]:
    """The trials that an answer such as `drop 7` names, if the task is an experiment that can take such an answer."""
    record = task_file.record
    if not task_file.task.experiment or record.lands_by_pull_request or record.question.held_by:
        return ()
    if record.question.kind not in (Block.DECISION, Block.REVIEW, Block.LANDING, Block.PAUSED, Block.FAILED):
        return ()
    return trials_to_drop(text)


def with_drops(record: Record, trials: Sequence[int]) -> Record:
    """Ask an experiment to drop gains. One that has ended is taken up again only for that, and starts no trial."""
    ends_now = record.workflow.ends_now or record.question.kind is Block.DECISION
    if record.workflow.finished or record.state is State.DONE:
        record = reopened_experiment(record)
        ends_now = True
    drops = tuple(dict.fromkeys([*record.workflow.drops, *trials]))
    return replace(record, workflow=replace(record.workflow, ends_now=ends_now, drops=drops))


def reopened_experiment(old: Record) -> Record:
    """An experiment that is taken up again keeps the tasks that its trials filed, whose cost is part of its own."""
    record = without_work(old)
    return replace(record, relations=replace(record.relations, children=old.relations.children))


def without_work(old: Record) -> Record:
    """The record with which a task starts from nothing. It keeps only what does not depend on earlier work."""
    relations = Relations(depth=old.relations.depth, sponsor=old.relations.sponsor)
    if not old.claim.ref:  # Only an experiment that has been taken up again has children and no claim.
        relations = replace(relations, children=old.relations.children)
    approvals = Approvals(overruled=old.approvals.overruled)
    record = Record(left=old.left, runs=old.runs, earlier=old.landings, relations=relations, approvals=approvals)
    return replace(record, workflow=_with_history(old), landing=old.landing.unfinished_part())


def _with_history(old: Record) -> WorkflowProgress:
    """Remember the claim that is given up. What was asked of an experiment that has no claim yet still stands."""
    if not old.claim.ref and old.state is not State.DONE:
        return old.workflow
    refs = (*old.workflow.earlier_refs, old.claim.ref)
    return WorkflowProgress(earlier_refs=tuple(filter(None, refs)))
