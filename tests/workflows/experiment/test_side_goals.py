"""When a trial with an equal score is preferred."""

import pytest

from mdfleet.model.experiment import Experiment
from mdfleet.model.tracking import FASTER, Preference
from mdfleet.workflows.experiment.judging.side_goals import reason_to_prefer
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus


def row(seconds, memory):
    return TrialRow(0, "", TrialStatus.BASELINE, "", [1], metric_seconds=seconds, tracked={"memory": memory})


@pytest.mark.parametrize(
    ("best", "trial", "reason"),
    [
        (row(10, 50), row(7, 90), "faster"),
        (row(10, 50), row(9, 50), ""),
        (row(0.2, 50), row(0.1, 50), ""),
        (row(10, 50), row(9, 40), "lower in memory"),
        (row(10, 50), row(9, 47), ""),
        (row(10, 50), row(13, 40), ""),
    ],
)
def test_the_first_preference_that_differs_by_more_than_chance_decides(best, trial, reason):
    keys = Experiment("", 1, prefer=(Preference(FASTER), Preference("memory")))
    state = ExperimentState(MetricRules("", 1, None), [best], tracked_noise={"memory": 2})
    assert reason_to_prefer(keys, None, state, trial) == reason
