"""The experiment workflow: measure the baseline, keep trials going, and land the gains."""

from __future__ import annotations

import time
from functools import partial

import msgspec

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import Block
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.ending import nights
from mdfleet.workflows.experiment.ending.dropping import drop_gains
from mdfleet.workflows.experiment.ending.finish import finish_experiment
from mdfleet.workflows.experiment.measuring.baseline import measure_afresh
from mdfleet.workflows.experiment.measuring.measurer import MeasurementFailed
from mdfleet.workflows.experiment.results import report
from mdfleet.workflows.experiment.shared_state import SharedState
from mdfleet.workflows.experiment.trials.loop import advance_trials


class ExperimentWorkflow:
    def __init__(self) -> None:
        self._shared: SharedState | None = None

    def advance(self, context: WorkflowContext) -> None:
        if self._shared is None:
            self._shared = SharedState(context)
            nights.reopen_if_wanted(context, self._shared)
        shared = self._shared
        with shared.lock:
            if context.is_cancelled():  # A background thread has just blocked the task, or handed it in.
                return
            if shared.state.reopened_from:
                nights.advance_reopened(context, shared)
                return
            if not shared.state.rows:
                context.show_progress("measuring the baseline")
                tip = context.target_tip()
                context.run_in_background("the baseline", partial(_measure_baseline, context, shared, tip))
                return
            advance_trials(context, shared)
            context.show_progress(report.progress_line(shared.state))
            if context.board.record(context.parent.id).workflow.drops:
                context.run_in_background("dropping a gain", partial(drop_gains, context, shared))
            elif shared.state.stopped and context.steps.all_absorbed():
                finish_experiment(context, shared)


def _measure_baseline(context: WorkflowContext, shared: SharedState, commit: str) -> None:
    began = time.monotonic()
    try:
        row, printed = measure_afresh(context, shared, commit)
    except MeasurementFailed as failure:
        target = context.parent.record.claim.target
        fix = f"Correct the command, or commit a fix to {target}, and move this file back to todo/."
        output = markdown.code(words.tail(failure.output))
        context.ask(f"The baseline has no score: {failure.why}.", output, fix, kind=Block.FAILED)
        return

    context.repo.set_ref(report.trial_ref(context, 0), commit)
    seconds = round(time.monotonic() - began, 2)
    shared.add_row(context, msgspec.structs.replace(row, seconds=seconds), printed)
