"""One review, from filing its step to acting on its verdict.

The task waits in the phase `in review`, outside the merge queue, and keeps its paths. The reviewer is a step of it, and
so has a worktree, a run folder and a conversation of its own. The record's `review.stage` says how far it has come:

    due      the step is yet to be filed
    begun    the step has been filed
    ended    the verdict is in the task's record; it is acted on once the step's runs have been moved there too
"""

from __future__ import annotations

from dataclasses import replace

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import BadInput
from mdfleet.git.pools import pool_of
from mdfleet.landing import finish
from mdfleet.landing.resolution import resolve_for_landing
from mdfleet.model.events import REVIEWER, SUPERVISOR
from mdfleet.model.record import Record, Review, Verdict
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.runs import policy, verdicts
from mdfleet.store import actions, spend
from mdfleet.store.board import Board, Stale
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.review import outcome, step_text
from mdfleet.workflows.steps import WorkflowSteps


def step_id(task_id: str, record: Record) -> str:
    return f"{task_id}.{_step_name(record)}"


def advance(board: Board, parent: TaskFile, may_spawn: bool) -> bool:
    """Do what is next in the review, if anything is. Returns whether to look again. This is safe to repeat."""
    if parent.writing or parent.empty:
        return False
    with board.locked():
        if board.record(parent.id) != parent.record:
            raise Stale(parent.id)
        resolved = resolve_for_landing(board.layout, parent)
        if resolved is None or not resolved.reviewer or finish.was_edited(parent):
            # The merge queue decides what becomes of the work now.
            board.move(parent, Move.END_REVIEW, SUPERVISOR, "the task or its reviewer was changed")
            return True
        steps = WorkflowSteps(board, parent, resolved, SUPERVISOR, may_spawn)
        return _Review(steps, resolved, resolved.reviewer).advance()


def _step_name(record: Record) -> str:
    return f"review-{record.review.number}"


class _Review:
    """The board's lock is held while one of these is in use."""

    def __init__(self, steps: WorkflowSteps, resolved: ResolvedSettings, reviewer: str) -> None:
        self._steps = steps
        self._board = steps.board
        self._parent = steps.parent
        self._record = steps.parent.record
        self._resolved = resolved
        self._reviewer = reviewer
        self._name = _step_name(self._record)

    def advance(self) -> bool:
        step = self._steps.get(self._name)
        stage = self._record.review.stage
        if step and stage == "ended":
            self._steps.dismiss(self._name, "the review is over")
            return True
        if step:
            return self._follow(step)
        if not self._steps.all_absorbed():
            return False

        if stage == "ended":
            self._act_on_verdict()
        elif stage == "begun":
            self._end_without_verdict("The review was cancelled.")
        elif self._is_over_budget():
            self._block_for_budget()
        else:
            try:
                return self._file_step()
            except BadInput as error:
                self._end_without_verdict(f"The review could not start: {error}")
        return True

    def _file_step(self) -> bool:
        # A review goes ahead of new tasks, because its task holds paths and has been paid for.
        keys = {"agent": self._reviewer, "model": "", "priority": "0", "depends_on": ""}
        is_filed = self._steps.spawn(
            self._name,
            f"Review: {self._parent.task.title}",
            step_text.compose(self._board, self._parent),
            base=self._record.work.commit,
            keys=keys,
            env={"MDFLEET_TASK": self._parent.id},
            read_only=True,
            is_review=True,
        )
        if is_filed:
            self._save(replace(self._record.review, stage="begun"))
        return is_filed

    def _follow(self, step: TaskFile) -> bool:
        record = step.record
        is_idle = step.state is State.TODO or record.phase is Phase.QUEUED
        if record.review.verdicts:
            self._end(record.review.verdicts[-1])
        elif step.state is State.DONE or record.phase is Phase.SUBMITTED:
            self._end(verdicts.no_verdict(record, self._reviewer, "The review was ended by hand."))
        elif step.state is State.BLOCKED and record.question.kind not in (None, Block.PAUSED):
            self._end(verdicts.no_verdict(record, self._reviewer, record.question.text or ""))
        elif is_idle and (self._is_over_budget() or step.task.agent != self._reviewer):
            self._save(replace(self._record.review, stage="due"))
            self._steps.dismiss(self._name, "its budget is spent, or another reviewer is set")
        else:
            return False
        return True

    def _end(self, verdict: Verdict) -> None:
        review = self._record.review
        self._save(replace(review, stage="ended", verdicts=(*review.verdicts, verdict)))

    def _end_without_verdict(self, why: str) -> None:
        self._end(Verdict("none", why, self._reviewer, self._record.work.commit))

    def _act_on_verdict(self) -> None:
        repo = pool_of(self._board.layout, self._record.claim.repo).repo
        transition = outcome.decide(repo, self._parent.id, self._record, self._resolved)
        verdict = self._record.review.verdicts[-1]
        by = SUPERVISOR if verdict.kind == "none" else REVIEWER + verdict.reviewer
        actions.apply(self._board, self._parent, transition, by)

    def _is_over_budget(self) -> bool:
        budget = self._resolved.budget
        return budget is not None and spend.workflow_usage(self._board, self._parent.id).exhausts(budget)

    def _block_for_budget(self) -> None:
        question = policy.block_for_budget(self._record, self._resolved).record.question
        transition = outcome.block_until_answered(self._record, question, "The work is yet to be reviewed.")
        actions.apply(self._board, self._parent, transition, SUPERVISOR)

    def _save(self, review: Review) -> None:
        self._board.save_record(self._parent.id, replace(self._board.record(self._parent.id), review=review))
