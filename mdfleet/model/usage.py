"""The tokens, money and time that runs have used."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from mdfleet.model.values import Budget

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Usage:
    """What one run used. None means unknown, not zero."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost_usd: float | None = None
    estimated: bool = False  # the cost was worked out from tokens, and not reported by the agent
    context: int | None = None
    window: int | None = None

    @property
    def tokens(self) -> int | None:
        return _sum_known([self.input, self.output, self.cache_read, self.cache_write])

    def exhausts(self, budget: Budget) -> bool:
        return (self.cost_usd or 0) >= budget.dollars or (self.tokens or 0) >= budget.tokens


@dataclass(frozen=True)
class RunRecord:
    agent: str
    model: str | None
    started: float
    seconds: float = 0.0
    usage: Usage = Usage()
    account: str | None = None
    lane: str | None = None
    fault: str | None = None  # why it ended badly, if it did
    asleep: float = 0.0  # how long the machine slept during the run
    denials: int = 0  # how many of its tool calls were denied, repeats included
    is_review: bool = False  # it reviewed the task's work, and wrote none of it
    # What became of its work. It stays "open" if the run neither failed nor landed, as when it asked a question.
    # It is None for a workflow's step, and in the records of earlier versions.
    outcome: Literal["open", "failed", "landed"] | None = None

    @property
    def ended(self) -> float:
        return self.started + self.seconds + self.asleep

    @property
    def is_unpriced(self) -> bool:
        """Whether its cost is unknown. A run that is known to have used no tokens cost nothing."""
        return self.usage.cost_usd is None and self.usage.tokens != 0


def totals(runs: Sequence[RunRecord]) -> Usage:
    """The sum of the runs' usage, with the context size of the last run."""
    if not runs:
        return Usage()
    usages = [run.usage for run in runs]
    return Usage(
        input=_sum_known(usage.input for usage in usages),
        output=_sum_known(usage.output for usage in usages),
        cache_read=_sum_known(usage.cache_read for usage in usages),
        cache_write=_sum_known(usage.cache_write for usage in usages),
        cost_usd=_sum_known(usage.cost_usd for usage in usages),
        estimated=any(usage.estimated for usage in usages),
        context=usages[-1].context,
        window=usages[-1].window,
    )


def _sum_known(values: Iterable[Number | None]) -> Number | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return round(sum(known), 8)
