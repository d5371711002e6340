"""Which strategy takes a task's work once it has passed its checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.landing import approval
from mdfleet.landing.strategies.branch import BranchStrategy
from mdfleet.landing.strategies.merge import MergeStrategy
from mdfleet.landing.strategies.protocol import Strategy
from mdfleet.landing.strategies.pull_request import PullRequestStrategy
from mdfleet.landing.strategies.review import ReviewStrategy
from mdfleet.landing.strategies.second_opinion import SecondOpinionStrategy
from mdfleet.model.record import Record

# For each value of `land`, the strategy for work that has every approval that it needs.
STRATEGIES: Mapping[str, Strategy] = {
    "merge": MergeStrategy(),
    "review": MergeStrategy(),
    "branch": BranchStrategy(),
    "pr": PullRequestStrategy(),
}


def strategy_for(record: Record, resolved: ResolvedSettings, paths: Sequence[str]) -> Strategy:
    if approval.needs_reviewer(record, resolved):
        return SecondOpinionStrategy()
    if approval.needs_person(record, resolved, paths):
        return ReviewStrategy()
    return STRATEGIES[resolved.land]
