"""Decides when an experiment starts no more trials."""

from __future__ import annotations

import math
import time
from statistics import fmean

from mdfleet import words
from mdfleet.model import times
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging import pace
from mdfleet.workflows.experiment.shared_state import experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState

# This limit applies if nothing else is sure to end the experiment.
DEFAULT_TRIALS = 20
MAX_TRIALS = 1000
# After this many trials in a row without a score, the fault is in the experiment and not in the agents' ideas.
MAX_UNSCORED = 10
# Trials end early enough for the final measurements to end on time, but they keep most of the time in any case.
_MOST_TIME_SET_ASIDE = 0.2


def trial_limit(context: WorkflowContext) -> int:
    keys = experiment_keys(context)
    if keys.trials:
        return keys.trials
    if keys.measurements:
        return max(keys.measurements, MAX_TRIALS)
    if keys.until or keys.patience or _budget_can_run_out(context):
        return MAX_TRIALS
    return DEFAULT_TRIALS


def reason_to_stop(context: WorkflowContext, state: ExperimentState) -> str:
    """Say why the experiment must stop. The result is empty if it may go on."""
    keys = experiment_keys(context)
    judged = len(state.trials)
    if context.parent.record.workflow.ends_now:
        return "it was told to finish"
    if keys.reach is not None and _reaches(fmean(state.best.samples), state.rules.goal * keys.reach):
        return f"it reached {keys.reach:g}"
    if judged >= max(trial_limit(context), state.trials_spawned):
        return f"it ran its {words.plural(judged, 'trial')}"
    if pace.measurements_left(keys, state) <= 0:
        return f"its {keys.measurements} measurements were spent"
    if seconds_left(context, state) <= 0:
        return f"its time was up ({keys.until})"
    if context.is_over_budget():
        return f"its budget of {context.resolved.budget} was spent"
    latest = state.rows[state.first_row :][-MAX_UNSCORED:]
    if len(latest) == MAX_UNSCORED and not any(row.samples for row in latest):
        last_note = state.rows[-1].note or "nothing is known"
        return f"{MAX_UNSCORED} trials in a row gave no score; of the last, {last_note}"
    if keys.patience and state.trials_since_last_gain >= keys.patience:
        return f"{words.plural(keys.patience, 'trial')} in a row brought no gain"
    return ""


def seconds_left(context: WorkflowContext, state: ExperimentState) -> float:
    """How long trials may go on."""
    keys = experiment_keys(context)
    if not keys.until:
        return math.inf
    began = state.began or context.parent.filed
    deadline = times.parse_deadline(keys.until, began)
    span = max(deadline - began, 0)
    return deadline - min(pace.final_seconds(keys, state), _MOST_TIME_SET_ASIDE * span) - time.time()


def _budget_can_run_out(context: WorkflowContext) -> bool:
    """A budget never runs out if the agent does not report the figure that the budget limits."""
    budget = context.resolved.budget
    if not budget:
        return False
    if budget.dollars < math.inf:
        return bool(context.usage().cost_usd)
    return bool(context.usage().tokens)


def _reaches(score: float, goal: float) -> bool:
    # The score is a mean, so it may fall short of the goal by a rounding error.
    return score >= goal or math.isclose(score, goal, rel_tol=1e-12)
