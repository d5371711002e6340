"""The end of an experiment: a final measurement, a question if that raises a doubt, and handing in the gains."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from mdfleet.git import shared_branch
from mdfleet.model import markdown
from mdfleet.model.record import Published, Record
from mdfleet.runs import published
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.ending.final_measurement import NO_SCORE, run_final_measurement
from mdfleet.workflows.experiment.results import report
from mdfleet.workflows.experiment.shared_state import SharedState
from mdfleet.workflows.experiment.state import ExperimentState

_QUESTION = "Land it all the same?"


def finish_experiment(context: WorkflowContext, shared: SharedState) -> None:
    """Take the next step towards handing in the gains. The caller holds `shared.lock`."""
    state = shared.state
    baseline = state.landing_base
    summary = report.render_summary(state)
    answer = answer_to_doubt(context, state)

    if state.doubt is None:
        context.run_in_background("the final measurement", partial(run_final_measurement, context, shared))
    elif not state.doubt or markdown.is_yes(answer or ""):
        _hand_in_gains(context, state, summary)
    elif answer is None:
        _ask_about_doubt(context, shared, summary)
    elif markdown.is_no(answer):
        context.hand_in(baseline, baseline, f"Not landed, as answered. {summary}")
    else:
        # Any other answer has the final measurement go on with more seeds. One that failed is only completed.
        if state.final and not state.doubt.startswith(NO_SCORE):
            state.final_rounds += 1
        state.doubt = None
        state.asked = False
        state.holdout = ()
        shared.save(context)


def answer_to_doubt(context: WorkflowContext, state: ExperimentState) -> str | None:
    """The answer is None if the user has not been asked, and empty if they only moved the file back."""
    question, answer = markdown.question_and_answer(context.parent.text())
    if state.asked and _QUESTION in (question or ""):
        return answer
    return None


def _hand_in_gains(context: WorkflowContext, state: ExperimentState, summary: str) -> None:
    on_branch = _earlier_branch(context, state)
    subject = ""
    if state.only_drops:
        subject = f"Drop {report.name_trials(state.removals)} of {context.parent.id}"

    def adjust(record: Record) -> Record:
        return replace(record, published=on_branch, work=replace(record.work, subject=subject))

    context.hand_in(state.best.commit, state.landing_base, summary, adjust)


def _earlier_branch(context: WorkflowContext, state: ExperimentState) -> Published:
    """Tell the merge queue that the work builds on an earlier night's branch, or it would merge that in once more."""
    record = context.parent.record
    repo = context.repo
    if context.resolved.land != "branch":
        return record.published
    for landed in record.landings:
        if landed.branch and landed.commit == state.branch_head and repo.resolve(landed.commit):
            work = shared_branch.as_work(repo, landed.commit, context.target_tip())
            record = replace(record, published=Published(landed.branch))
            return published.with_head(repo, record, landed.commit, work).published
    return record.published


def _ask_about_doubt(context: WorkflowContext, shared: SharedState, summary: str) -> None:
    shared.state.asked = True
    shared.save(context)
    details = (
        f"The figures are in notes/{context.parent.id}/report.md. "
        "With no, the gains stay on their refs. An answer like `drop 7` takes that trial's gain out. "
        "Any other answer has it measured on more seeds. "
        "For another night, raise a limit such as `trials` and move this file back to todo/."
    )
    context.ask(f"{shared.state.doubt} {_QUESTION}", markdown.quote(summary), details, options=("yes", "no"))
