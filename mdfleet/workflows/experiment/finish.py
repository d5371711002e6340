"""The end of an experiment: a final measurement, a question if that raises a doubt, and handing in the gains."""

from __future__ import annotations

from functools import partial

from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import report
from mdfleet.workflows.experiment.final_measurement import run_final_measurement
from mdfleet.workflows.experiment.shared_state import SharedState

_QUESTION = "Land it all the same?"


def finish_experiment(context: WorkflowContext, shared: SharedState) -> None:
    """Take the next step towards handing in the gains. The caller holds `shared.lock`."""
    state = shared.state
    baseline = state.landing_base
    summary = report.render_summary(state)
    question, answer = markdown.question_and_answer(context.parent.text())
    was_asked = state.asked and _QUESTION in (question or "")

    if state.doubt is None:
        context.run_in_background("the final measurement", partial(run_final_measurement, context, shared))
    elif not state.doubt or (was_asked and markdown.is_yes(answer)):
        context.hand_in(state.best.commit, baseline, summary)
    elif not was_asked:
        _ask_about_doubt(context, shared, summary)
    elif markdown.is_no(answer):
        context.hand_in(baseline, baseline, f"Not landed, as answered. {summary}")
    else:
        # Any other answer has the final measurement go on with more seeds.
        state.doubt = None
        state.asked = False
        state.holdout = ()
        shared.save(context)


def _ask_about_doubt(context: WorkflowContext, shared: SharedState, summary: str) -> None:
    shared.state.asked = True
    shared.save(context)
    details = (
        f"The figures are in notes/{context.parent.id}/report.md. "
        "With no, the gains stay on their refs. Any other answer has it measured on more seeds."
    )
    context.ask(f"{shared.state.doubt} {_QUESTION}", markdown.quote(summary), details, options=("yes", "no"))
