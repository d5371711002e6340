"""The strategy for each value of `land`."""

from __future__ import annotations

from collections.abc import Mapping

from mdfleet.config.resolved import ResolvedSettings
from mdfleet.landing.strategies.branch import BranchStrategy
from mdfleet.landing.strategies.merge import MergeStrategy
from mdfleet.landing.strategies.protocol import Strategy
from mdfleet.landing.strategies.review import ReviewStrategy
from mdfleet.model.record import Record

STRATEGIES: Mapping[str, Strategy] = {"merge": MergeStrategy(), "review": ReviewStrategy(), "branch": BranchStrategy()}


def strategy_for(record: Record, resolved: ResolvedSettings) -> Strategy:
    if resolved.land == "review" and record.approvals.review:
        return STRATEGIES["merge"]
    return STRATEGIES[resolved.land]
