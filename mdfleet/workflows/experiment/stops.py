"""When an experiment starts no more trials."""

from __future__ import annotations

import math
from statistics import fmean

from mdfleet import words
from mdfleet.model import values
from mdfleet.model.experiment import Experiment
from mdfleet.model.values import Budget
from mdfleet.workflows.experiment.state import ExperimentState

DEFAULT_TRIALS = 20  # where nothing else is sure to end it
MOST_TRIALS = 1000
MOST_UNSCORED = 10  # in a row; by then the fault is in the experiment, not in the ideas


def trial_limit(keys: Experiment, budget: Budget | None) -> int:
    return keys.trials or (MOST_TRIALS if keys.until or keys.patience or budget else DEFAULT_TRIALS)


def reason(state: ExperimentState, keys: Experiment, limit: int, spent: Budget | None, filed: float, now: float) -> str:
    """Why to stop, or nothing. `spent` is the budget, once it is used up."""
    best, judged = state.kept[-1], len(state.rows) - 1
    if keys.reach is not None and _reaches(fmean(best.samples), state.rules.goal * keys.reach):
        return f"it reached {keys.reach:g}"
    if judged >= max(limit, state.hired):
        return f"it ran its {words.plural(judged, 'trial')}"
    if keys.until and now >= values.deadline(keys.until, filed):
        return f"its time was up ({keys.until})"
    if spent:
        return f"its budget of {spent} was spent"
    if judged >= MOST_UNSCORED and not any(row.samples for row in state.rows[-MOST_UNSCORED:]):
        return (
            f"{MOST_UNSCORED} trials in a row gave no score; of the last, {state.rows[-1].note or 'nothing is known'}"
        )
    if keys.patience and judged - state.rows.index(best) >= keys.patience:
        return f"{words.plural(keys.patience, 'trial')} in a row brought no gain"
    return ""


def _reaches(score: float, mark: float) -> bool:
    return score >= mark or math.isclose(score, mark, rel_tol=1e-12)  # a mean is rounded
