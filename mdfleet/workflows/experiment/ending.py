"""After the last trial: one more look at the best commit, a question if that raises a doubt, and the landing.

The holdout is run only here, when no trial is left to learn from it. Its figures go to the report alone, never to the
task's file, which an agent reads if the landing conflicts or a review sends it back.
"""

from __future__ import annotations

import math
from functools import partial
from statistics import fmean

from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import judge, measurer, report
from mdfleet.workflows.experiment.ledger import Ledger, keys_of
from mdfleet.workflows.experiment.score import Crash
from mdfleet.workflows.experiment.state import ExperimentState

_HOLDOUT_REPEATS = 4
_HOLDOUT_ALPHA = 0.1  # a needless question costs less than a bad landing
_QUESTION = "Land it all the same?"
_CHOICES = "With no, the gains stay on their refs. Any other answer has it measured again."


def step(context: WorkflowContext, ledger: Ledger) -> None:
    state = ledger.state
    first, best, summary = state.kept[0].commit, state.kept[-1].commit, report.summary(state)
    question, answer = markdown.exchange(context.lead.text())
    if state.doubt is None:
        context.in_background("the last look", partial(_look, context, ledger))
    elif not state.doubt:
        context.hand_in(best, first, summary)
    elif not (state.asked and _QUESTION in (question or "")):
        state.asked = True
        ledger.save(context)
        figures = f"The figures are in notes/{context.lead.id}/report.md. {_CHOICES}"
        context.ask(f"{state.doubt} {_QUESTION}", markdown.quote(summary), figures, options=("yes", "no"))
    elif markdown.is_yes(answer):
        context.hand_in(best, first, summary)
    elif markdown.is_no(answer):
        context.hand_in(first, first, f"Not landed, as answered. {summary}")
    else:
        state.doubt, state.asked, state.holdout = None, False, ()
        ledger.save(context)


def _look(context: WorkflowContext, ledger: Ledger) -> None:
    state, doubt = ledger.state, ""
    if len(state.kept) > 1:
        try:
            with measurer.take(context, state.rules, state.hired + 1) as at:
                doubts = [_holdout_doubt(state, at, keys_of(context).holdout), _luck_doubt(state, at)]
            doubt = " ".join(filter(None, doubts))
        except Crash as crash:
            doubt = f"The last measurement has no score: {crash.why}. See `mdfleet task {context.lead.id} log`."
    measurer.clear_away(context)
    with ledger.lock:
        state.doubt = doubt
        ledger.save(context)


def _holdout_doubt(state: ExperimentState, at: measurer.Measurer, command: str | None) -> str:
    if not command:
        return ""
    repeats = _HOLDOUT_REPEATS if state.judge().noise else 1
    ends = (state.kept[0], state.kept[-1])
    before, after = (judge.repeat(partial(at.sample, row.commit, holdout=command), repeats) for row in ends)
    state.holdout = [state.rules.goal * fmean(samples) for samples in (before, after)]
    return "The holdout got worse." if judge.is_ahead(before, after, alpha=_HOLDOUT_ALPHA) else ""


def _luck_doubt(state: ExperimentState, at: measurer.Measurer) -> str:
    """A metric without noise is measured once a trial, so a trial that brought randomness in went unnoticed."""
    best = state.kept[-1]
    if state.judge().noise or math.isclose(at.sample(best.commit), best.samples[0]):
        return ""
    return "The metric was the same each time at the baseline, but varies at the best commit: the gain may be luck."
