"""What runs of the metric gave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from msgspec.structs import replace

from mdfleet.workflows.experiment.state import TrialRow


@dataclass(frozen=True)
class Measurement:
    score: float  # The score is signed so that more is better.
    seconds: float
    output: str
    tracked: Mapping[str, float]
    score_form: str
    other_score: float | None  # The output had this score too, before the one that counts.


def with_measurements(row: TrialRow, measurements: Sequence[Measurement]) -> TrialRow:
    """Return the row with these measurements in place of any that it had. They are in the order of their seeds."""
    return replace(
        row,
        samples=[measurement.score for measurement in measurements],
        metric_seconds=round(min(measurement.seconds for measurement in measurements), 3),
        tracked={name: fmean(values) for name, values in tracked_values(measurements).items()},
        finding=None,
    )


def tracked_values(measurements: Sequence[Measurement]) -> dict[str, list[float]]:
    values = defaultdict(list)
    for measurement in measurements:
        for name, value in measurement.tracked.items():
            values[name].append(value)
    return values
