"""Decides when an experiment starts no more trials. Every function here is pure."""

from __future__ import annotations

import math
from statistics import fmean

from mdfleet import words
from mdfleet.model import times
from mdfleet.model.experiment import Experiment
from mdfleet.model.usage import Usage
from mdfleet.model.values import Budget
from mdfleet.workflows.experiment.state import ExperimentState

# This limit applies if nothing else is sure to end the experiment.
DEFAULT_TRIALS = 20
MAX_TRIALS = 1000
# After this many trials in a row without a score, the fault is in the experiment and not in the agents' ideas.
MAX_UNSCORED = 10


def trial_limit(keys: Experiment, budget: Budget | None, used: Usage) -> int:
    if keys.trials:
        return keys.trials
    if keys.until or keys.patience or (budget and _can_exhaust(budget, used)):
        return MAX_TRIALS
    return DEFAULT_TRIALS


def reason_to_stop(
    state: ExperimentState, keys: Experiment, limit: int, spent_budget: Budget | None, filed: float, now: float
) -> str:
    """Say why the experiment must stop. The result is empty if it may go on."""
    judged = len(state.rows) - 1
    if keys.reach is not None and _reaches(fmean(state.best.samples), state.rules.goal * keys.reach):
        return f"it reached {keys.reach:g}"
    if judged >= max(limit, state.trials_spawned):
        return f"it ran its {words.plural(judged, 'trial')}"
    if keys.until and now >= times.parse_deadline(keys.until, filed):
        return f"its time was up ({keys.until})"
    if spent_budget:
        return f"its budget of {spent_budget} was spent"
    if judged >= MAX_UNSCORED and not any(row.samples for row in state.rows[-MAX_UNSCORED:]):
        last_note = state.rows[-1].note or "nothing is known"
        return f"{MAX_UNSCORED} trials in a row gave no score; of the last, {last_note}"
    since_last_gain = judged - state.rows.index(state.best)
    if keys.patience and since_last_gain >= keys.patience:
        return f"{words.plural(keys.patience, 'trial')} in a row brought no gain"
    return ""


def _can_exhaust(budget: Budget, used: Usage) -> bool:
    """A budget never runs out if the agent does not report the figure that the budget limits."""
    if budget.dollars < math.inf:
        return bool(used.cost_usd)
    return bool(used.tokens)


def _reaches(score: float, goal: float) -> bool:
    # The score is a mean, so it may fall short of the goal by a rounding error.
    return score >= goal or math.isclose(score, goal, rel_tol=1e-12)
