"""Measures a commit from which trials start, and notes what its output says about the metric."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging import judge
from mdfleet.workflows.experiment.judging.estimate import pooled_deviation
from mdfleet.workflows.experiment.measuring.measurement import Measurement, tracked_values, with_measurements
from mdfleet.workflows.experiment.measuring.measurer import borrow_measurer
from mdfleet.workflows.experiment.results.artifacts_report import warn_of_missing_files
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow, TrialStatus

_IGNORES_SEED = (
    "The metric gave the same score for each MDFLEET_SEED. If it draws random numbers from a fixed seed, luck with "
    "that seed may pass for a gain: have it take its seed from MDFLEET_SEED."
)
_MAY_BE_A_COUNT = (
    "The score is the last number in the line {line}, since no tracked value is taken for it. If that is wrong, "
    "set `metric_pattern` and start afresh."
)


def measure_afresh(context: WorkflowContext, shared: SharedState, commit: str, what: str = "") -> tuple[TrialRow, str]:
    """Check and measure a commit that becomes the best without being judged. Raises MeasurementFailed.

    Returns its row, which `what` describes, and its output.
    """
    measurements: list[Measurement] = []
    with borrow_measurer(context, shared, trial=0) as measurer:

        def sample(seed: int) -> float:
            rest = [(commit, later) for later in range(seed + 1, judge.BASELINE_SAMPLES + 1)]
            measurements.append(measurer.measure(commit, seed, rest))
            return measurements[-1].score

        measurer.check(commit)
        judge.sample_baseline(sample)
        measurer.artifacts.keep(commit)

    with shared.lock:
        _describe_output(shared.state, measurements)
        for warning in _find_warnings(context, measurements) + warn_of_missing_files(context, commit):
            shared.warn(context, warning)
    return with_measurements(TrialRow(0, commit, TrialStatus.BASELINE, what), measurements), measurements[0].output


def measure_new_start(context: WorkflowContext, shared: SharedState, commit: str, what: str) -> tuple[TrialRow, str]:
    """Measure a commit from which the trials are to start anew, and keep it on a ref."""
    context.repo.set_ref(f"{context.parent.record.claim.ref}-start-{commit[:8]}", commit)
    return measure_afresh(context, shared, commit, what)


def _describe_output(state: ExperimentState, measurements: Sequence[Measurement]) -> None:
    state.score_form = measurements[0].score_form
    state.prints_several_scores = any(measurement.other_score is not None for measurement in measurements)
    state.tracked_noise = {name: pooled_deviation([values]) for name, values in tracked_values(measurements).items()}


def _find_warnings(context: WorkflowContext, measurements: Sequence[Measurement]) -> list[str]:
    keys = experiment_keys(context)
    first = measurements[0]
    warnings = list(keys.warnings)
    if len({measurement.score for measurement in measurements}) == 1:
        warnings.append(_IGNORES_SEED)
        # If the score's own name is tracked, a count such as `loaded 1797 samples` is read in its place.
        if first.tracked and first.score.is_integer() and first.score_form != "#" and not keys.metric_pattern:
            warnings.append(_MAY_BE_A_COUNT.format(line=markdown.inline(first.score_form)))
    if first.other_score is not None:
        warnings.append(
            f"The metric prints two different scores at the baseline, {first.other_score:g} and then "
            f"{keys.goal * first.score:g}. The last one counts; `metric_pattern` can choose another."
        )
    for name in keys.tracked_names:
        if name not in first.tracked:
            warnings.append(f"The metric prints no line `{name}: NUMBER` at the baseline.")
    for limit in keys.limits:
        if not limit.allows(first.tracked[limit.name]):
            warnings.append(
                f"The baseline breaks the limit {limit}, with {first.tracked[limit.name]:g}. "
                "A trial is kept only if it meets the limit and is a gain."
            )
    return warnings
