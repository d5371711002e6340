"""The final estimate's interval."""

import pytest

from mdfleet.workflows.experiment.judging.estimate import Estimate, t_quantile


@pytest.mark.parametrize(("freedom", "expected"), [(1, 12.706), (2, 4.303), (3, 3.182), (7, 2.365), (120, 1.980)])
def test_quantiles_of_t_are_those_of_the_tables(freedom, expected):
    assert t_quantile(0.975, freedom) == pytest.approx(expected, abs=0.001)


def test_noise_that_both_commits_share_does_not_widen_the_interval():
    estimate = Estimate(before=[100, 0, -50, 20], after=[101, 2, -47, 22])

    assert (estimate.low, estimate.gain, estimate.high) == pytest.approx((0.701, 2, 3.299), abs=0.001)
    assert estimate.is_clear and estimate.chance_of_gain() == pytest.approx(0.9919, abs=0.0001)
