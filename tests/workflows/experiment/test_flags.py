"""Which gains count as too good to be true."""

import pytest

from mdfleet.workflows.experiment.judging.flags import find_flags
from mdfleet.workflows.experiment.measuring.measurement import Measurement
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus


@pytest.mark.parametrize(
    ("goal", "best", "earlier", "score", "reason"),
    [
        (1, 0.83, [], 0.98, None),
        (1, 0.83, [], 0.999, "all but perfect"),
        (1, 83, [], 100, "all but perfect"),
        (-1, 2.3, [], 1.1, None),
        (-1, 2.3, [], 0.01, "20 times as good"),
        (1, 500, [499, 498], 520, None),
        (1, 500, [499, 0, 498], 600, "any earlier gain"),
        (1, 500, [499, 498], 5, None),
    ],
)
def test_a_leap_is_flagged(goal, best, earlier, score, reason):
    state = ExperimentState(MetricRules("", goal, None), [TrialRow(0, "", TrialStatus.BASELINE, "", [goal * best] * 4)])
    state.rows += [TrialRow(number, "", TrialStatus.DISCARD, "", [each]) for number, each in enumerate(earlier, 1)]

    flags = find_flags(state, [Measurement(goal * score, 1, "", {}, "", None)])
    assert [reason in flag for flag in flags] == [True] * bool(reason)
