"""Which files are a project's tests, and trees that mix one commit's tests with another's code."""

from mdfleet.checks.suite.runner_output import found_no_tests, only_missed_coverage
from mdfleet.checks.suite.suite import Suite

__all__ = ["Suite", "found_no_tests", "only_missed_coverage"]
