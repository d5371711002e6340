"""Measures the baseline and the best on seeds that no trial has seen, and decides whether the user must be asked.

The holdout is run only here, when no trial is left that could learn from it. Its scores go to the report and never to
the task's file, which an agent reads if the landing conflicts or a review sends the work back.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import fmean

from mdfleet.model.experiment import Experiment
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging import flags, pace
from mdfleet.workflows.experiment.judging.estimate import NO_SAMPLES, Estimate
from mdfleet.workflows.experiment.measuring.measurer import (
    MeasurementFailed,
    Measurer,
    borrow_measurer,
    remove_worktrees,
)
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState

NO_SCORE = "The last measurement has no score"

_HOLDOUT_PAIRS = 4
# This confidence is lax, because a needless question costs less than a bad landing.
_HOLDOUT_CONFIDENCE = 0.9


def run_final_measurement(context: WorkflowContext, shared: SharedState) -> None:
    """Set the state's `final`, `holdout` and `doubt`. Samples that it has already are not taken again."""
    with shared.confirmation_lock:  # A gain that the user drops meanwhile must not change the best commit.
        doubt = _find_doubt(context, shared)
        remove_worktrees(context)
        with shared.lock:
            shared.state.doubt = doubt
            shared.save(context)


def _find_doubt(context: WorkflowContext, shared: SharedState) -> str:
    state = shared.state
    if not context.repo.changes(state.landing_base, state.best.commit):
        return ""
    try:
        with borrow_measurer(context, shared, state.trials_spawned + 1) as measurer:
            doubt = _FinalMeasurement(context, shared, measurer).run()
    except MeasurementFailed as failure:
        return f"{NO_SCORE}: {failure.why}. See `mdfleet task {context.parent.id} log`."
    if state.only_drops:
        return ""  # All that lands is a removal that the user asked for, and that is expected to lower the score.
    return doubt


class _FinalMeasurement:
    def __init__(self, context: WorkflowContext, shared: SharedState, measurer: Measurer) -> None:
        self._context = context
        self._keys = experiment_keys(context)
        self._shared = shared
        self._state = shared.state
        self._measurer = measurer

    def run(self) -> str:
        """Say why the gains should not land without asking the user. The result is empty if they may."""
        state = self._state
        final = self._estimate_gain()
        with self._shared.lock:
            state.final = final
        doubts = [_doubt_about_gain(self._keys, state, final), _doubt_about_scores(state)]

        if self._keys.holdout:
            holdout = NO_SAMPLES
            for before, after in self._measure_pairs(min(len(final.before), _HOLDOUT_PAIRS), self._keys.holdout):
                holdout = holdout.with_pair(before, after)
            state.holdout = [state.rules.goal * fmean(holdout.before), state.rules.goal * fmean(holdout.after)]
            if Estimate(holdout.after, holdout.before).chance_of_gain() > _HOLDOUT_CONFIDENCE:
                doubts.append("The holdout got worse.")
        return " ".join(filter(None, doubts))

    def _estimate_gain(self) -> Estimate:
        state = self._state
        pairs = pace.noisy_final_pairs(self._keys, state) * state.final_rounds
        if state.noise:
            return self._sample_up_to(pairs)

        # A deterministic metric is measured once for each trial, so a trial that added randomness has gone unnoticed.
        final = self._sample_up_to(state.final_rounds)
        if not _varies(state, final):
            return final
        if self._keys.measurements and state.final_rounds == 1:
            pairs = min(pairs, len(final.before) + (self._keys.measurements - state.measurements) // 2)
        return self._sample_up_to(pairs)

    def _sample_up_to(self, pairs: int) -> Estimate:
        state = self._state
        for before, after in self._measure_pairs(pairs - len(state.fresh_samples.before)):
            with self._shared.lock:
                state.fresh_samples = state.fresh_samples.with_pair(before, after)
                self._shared.save(self._context)
        return state.fresh_samples

    def _measure_pairs(self, count: int, holdout: str | None = None) -> Iterator[tuple[float, float]]:
        """Yield the scores of the base and the best on each of `count` fresh seeds."""
        with self._shared.lock:
            first = self._state.last_fresh_seed + 1
            self._state.last_fresh_seed += max(count, 0)
        # The two commits take turns, so that a machine which gets faster or slower favours neither.
        commits = self._state.landing_base, self._state.best.commit
        plan = [(commit, seed) for seed in range(first, first + count) for commit in commits]

        def measure_next() -> float:
            commit, seed = plan.pop(0)
            return self._measurer.measure(commit, seed, list(plan), holdout).score

        while plan:
            yield measure_next(), measure_next()


def _varies(state: ExperimentState, final: Estimate) -> bool:
    return not all(math.isclose(sample, state.best.samples[0]) for sample in final.after)


def _doubt_about_gain(keys: Experiment, state: ExperimentState, final: Estimate) -> str:
    if len(final.after) == 1 and _varies(state, final):
        return "The metric was the same each time at the baseline, but varies at the best commit: the gain may be luck."
    # With `prefer`, the user has asked for changes that leave the score as it is.
    is_as_good = final.low >= -keys.min_gain and any(row.preferred_for for row in state.new_gains)
    if final.is_clear or is_as_good:
        return ""
    return f"The gain is not clear of zero. {figures.describe_gain(state)}"


def _doubt_about_scores(state: ExperimentState) -> str:
    trials = [str(row.trial) for row in state.new_gains if any(flag.startswith(flags.TWO_SCORES) for flag in row.flags)]
    if not trials:
        return ""
    return f"Since trial {trials[0]}, the metric prints two different scores, so the score may be false."
