"""The comparison workflow: spawn a step for each agent, give each a result, and then decide on a winner."""

from __future__ import annotations

import time
from functools import partial

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.store.board import Stale
from mdfleet.store.task_file import TaskFile
from mdfleet.workflows.comparison import decision, task_text
from mdfleet.workflows.comparison.evaluation import Evaluation, evaluate, measure_diff
from mdfleet.workflows.comparison.state import ComparisonState, EntryResult, EntryState, listed_labels
from mdfleet.workflows.context import WorkflowContext


class ComparisonWorkflow:
    def __init__(self) -> None:
        # The evaluations are keyed by commit. The background thread writes nothing but this dict.
        self._evaluations: dict[str, Evaluation] = {}

    def advance(self, context: WorkflowContext) -> None:
        state = context.load_state(ComparisonState) or _initial_state(context)
        state.winner = None
        state.add_missing_entries(context.parent.task)
        context.save_state(state)  # The base must be saved before any step is spawned on it.
        for entry in state.entries:
            self._advance_entry(context, state, entry)
        context.save_state(state)

        waiting = [entry.label for entry in state.entries if not entry.result]
        if waiting:
            total = len(state.entries)
            done = total - len(waiting)
            context.show_progress(f"{done} of {total} entries are in; waiting for {words.listing(waiting)}")
        elif context.steps.all_absorbed():
            decision.decide(context, state)

    def _advance_entry(self, context: WorkflowContext, state: ComparisonState, entry: EntryState) -> None:
        step = context.steps.get(entry.name)
        if entry.result:
            context.steps.dismiss(entry.name, entry.result)
        elif step:
            entry.spawned = True
            entry.step_ref = step.record.claim.ref
            evaluation = self._advance_step(context, state.base, entry, step)
            if evaluation:
                _record_result(context, state, entry, step, evaluation)
        elif context.steps.is_listed(entry.name):
            return  # The step's last run is ending, or an editor is saving its file.
        elif entry.spawned or entry.label not in listed_labels(context.parent.task):
            _record_cancellation(context, state, entry)
        else:
            entry.spawned = _spawn(context, state, entry)

    def _advance_step(
        self, context: WorkflowContext, base: str, entry: EntryState, step: TaskFile
    ) -> Evaluation | None:
        """Return the step's evaluation, once it has one."""
        record = step.record
        is_submitted = record.phase is Phase.SUBMITTED
        if entry.label not in listed_labels(context.parent.task) or step.state is State.DONE:
            context.steps.dismiss(entry.name, "it was taken out of the comparison")
        elif is_submitted and markdown.fingerprint(step.text()) != record.work.instructions:
            context.board.move(step, Move.HAND_BACK, context.actor, "the task was edited after the work began")
        elif is_submitted and record.work.commit in self._evaluations:
            return self._evaluations[record.work.commit]
        elif is_submitted:
            # All entries use the same name here, so their checks run one at a time and cannot disturb each other.
            context.run_in_background("the check", partial(self._evaluate, context, base, record.work.commit))
        elif record.phase is not Phase.RUNNING and context.is_over_budget():
            note = f"The budget of {context.resolved.budget} was spent before it finished."
            return Evaluation(EntryResult.OVER_BUDGET, note)
        elif record.question.kind is Block.FAILED:
            return Evaluation(EntryResult.CRASHED, words.one_line(record.question.text or "", 500))
        return None

    def _evaluate(self, context: WorkflowContext, base: str, commit: str) -> None:
        self._evaluations[commit] = evaluate(context, base, commit or base)


def _initial_state(context: WorkflowContext) -> ComparisonState:
    return ComparisonState(
        base=context.target_tip(),
        instructions=task_text.read_instructions(context.parent.text()),
        check=context.parent.task.check,
        began=time.time(),
        old_questions=len(context.questions()),
    )


def _spawn(context: WorkflowContext, state: ComparisonState, entry: EntryState) -> bool:
    title = context.parent.task.title
    text = state.instructions
    first_line, _, rest = text.partition("\n")
    if first_line.strip() == f"# {title}":
        text = rest  # The step's file gets the title as its heading anyway.
    plan = "approve" if context.resolved.plan else "none"
    keys = {"agent": entry.label, "model": "", "plan": plan}
    return context.steps.spawn(entry.name, title, text, base=state.base, keys=keys, pinned=True)


def _record_result(
    context: WorkflowContext, state: ComparisonState, entry: EntryState, step: TaskFile, evaluation: Evaluation
) -> None:
    """Save an entry's result and dismiss its step, unless the step has changed since it was read."""
    entry.runs = step.record.runs
    entry.summary = step.record.work.summary
    entry.subject = step.record.work.subject
    _save_work(context, state, entry, step.record.work.commit)
    with context.board.locked():
        current = context.steps.get(entry.name)
        if current is None or current.digest != step.digest or current.record != step.record:
            raise Stale(step.id)
        entry.result = evaluation.result
        entry.note = evaluation.note
        entry.check_output = evaluation.output
        entry.weakened_tests = evaluation.weakened_tests
        context.save_state(state)
        context.steps.dismiss(entry.name, evaluation.result)


def _record_cancellation(context: WorkflowContext, state: ComparisonState, entry: EntryState) -> None:
    """Recover what a cancelled step left behind: its runs are among the parent's, and its work is on its ref."""
    attributed = {run.started for other in state.entries for run in other.runs}
    unattributed = [run for run in context.board.record(context.parent.id).runs if run.started not in attributed]
    entry.runs = tuple(run for run in unattributed if run.started >= state.began and run.agent == entry.agent)
    if entry.step_ref:
        _save_work(context, state, entry, context.repo.resolve(entry.step_ref))
    entry.result = EntryResult.CANCELLED


def _save_work(context: WorkflowContext, state: ComparisonState, entry: EntryState, commit: str | None) -> None:
    """Keep an entry's work as one commit on the base, under a ref of its own."""
    if not commit:
        return
    message = f"{context.parent.task.title} ({entry.label})\n\n{words.printable(entry.summary)}"
    entry.work = context.repo.scratch_commit(f"{commit}^{{tree}}", [state.base], message)
    entry.size = measure_diff(context.repo, state.base, entry.work)
    entry.ref = f"{context.parent.record.claim.ref}-{entry.name}"
    context.repo.set_ref(entry.ref, entry.work)
