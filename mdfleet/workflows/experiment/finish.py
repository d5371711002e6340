"""The end of an experiment: a final measurement, a question if that raises a doubt, and handing in the gains.

The holdout is run only here, when no trial is left that could learn from it. Its scores go to the report and never to
the task's file, which an agent reads if the landing conflicts or a review sends the work back.
"""

from __future__ import annotations

import math
from functools import partial
from statistics import fmean

from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import judge, report
from mdfleet.workflows.experiment.measurer import MeasurementFailed, Measurer, borrow_measurer, remove_worktrees
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState

_HOLDOUT_SAMPLES = 4
# This significance level is lax, because a needless question costs less than a bad landing.
_HOLDOUT_ALPHA = 0.1
_QUESTION = "Land it all the same?"


def finish_experiment(context: WorkflowContext, shared: SharedState) -> None:
    """Take the next step towards handing in the gains. The caller holds `shared.lock`."""
    state = shared.state
    baseline = state.baseline.commit
    summary = report.render_summary(state)
    question, answer = markdown.question_and_answer(context.parent.text())
    was_asked = state.asked and _QUESTION in (question or "")

    if state.doubt is None:
        context.run_in_background("the final measurement", partial(_run_final_measurement, context, shared))
    elif not state.doubt or (was_asked and markdown.is_yes(answer)):
        context.hand_in(state.best.commit, baseline, summary)
    elif not was_asked:
        _ask_about_doubt(context, shared, summary)
    elif markdown.is_no(answer):
        context.hand_in(baseline, baseline, f"Not landed, as answered. {summary}")
    else:
        # Any other answer has the final measurement made again.
        state.doubt = None
        state.asked = False
        state.holdout = ()
        shared.save(context)


def _ask_about_doubt(context: WorkflowContext, shared: SharedState, summary: str) -> None:
    shared.state.asked = True
    shared.save(context)
    details = (
        f"The figures are in notes/{context.parent.id}/report.md. "
        "With no, the gains stay on their refs. Any other answer has it measured again."
    )
    context.ask(f"{shared.state.doubt} {_QUESTION}", markdown.quote(summary), details, options=("yes", "no"))


def _run_final_measurement(context: WorkflowContext, shared: SharedState) -> None:
    doubt = _find_doubts(context, shared.state)
    remove_worktrees(context)
    with shared.lock:
        shared.state.doubt = doubt
        shared.save(context)


def _find_doubts(context: WorkflowContext, state: ExperimentState) -> str:
    """Say why the gains should not land without asking the user. The result is empty if they may."""
    if state.best is state.baseline:
        return ""
    holdout = experiment_keys(context).holdout
    doubts = []
    try:
        with borrow_measurer(context, state.rules, state.trials_spawned + 1) as measurer:
            if holdout and _holdout_got_worse(state, measurer, holdout):
                doubts.append("The holdout got worse.")
            if _became_noisy(state, measurer):
                doubts.append(
                    "The metric was the same each time at the baseline, but varies at the best commit: "
                    "the gain may be luck."
                )
    except MeasurementFailed as failure:
        return f"The last measurement has no score: {failure.why}. See `mdfleet task {context.parent.id} log`."
    return " ".join(doubts)


def _holdout_got_worse(state: ExperimentState, measurer: Measurer, command: str) -> bool:
    """Run the holdout at the baseline and at the best commit, and put both scores in the state."""
    count = _HOLDOUT_SAMPLES if state.noise else 1
    before = judge.take_samples(partial(measurer.sample, state.baseline.commit, holdout=command), count)
    after = judge.take_samples(partial(measurer.sample, state.best.commit, holdout=command), count)
    state.holdout = [state.rules.goal * fmean(before), state.rules.goal * fmean(after)]
    return judge.is_ahead(before, after, alpha=_HOLDOUT_ALPHA)


def _became_noisy(state: ExperimentState, measurer: Measurer) -> bool:
    """A deterministic metric is measured once for each trial, so a trial that added randomness has gone unnoticed."""
    if state.noise:
        return False
    return not math.isclose(measurer.sample(state.best.commit), state.best.samples[0])
