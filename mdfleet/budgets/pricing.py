"""Estimating the cost of runs whose program does not report one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Price
from mdfleet.model.usage import Usage
from mdfleet.system import files

# Typical proportions between the four kinds of token. With them, one reported cost gives a rate for the model.
_PROPORTIONS = Price(input=1, output=5, cache_read=0.1, cache_write=1.25)


def cost(usage: Usage, price: Price) -> float:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    millionths = (
        (usage.input or 0) * price.input
        + (usage.output or 0) * price.output
        + (usage.cache_read or 0) * cache_read
        + (usage.cache_write or 0) * cache_write
    )
    return millionths / 1e6


class Pricing:
    """A reported cost comes first, then the settings' prices, then the rate of the last run on the same model.

    Each method takes the `names` under which a price may be listed, the most specific first.
    """

    def __init__(self, layout: Layout, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._file = layout.state_dir / "rates.json"
        self._rates = self._read_rates()

    def knows(self, *names: str | None) -> bool:
        return any(name in self._prices or name in self._rates for name in names)

    def priced(self, usage: Usage, *names: str | None) -> Usage:
        if not usage.tokens or usage.cost_usd is not None:
            return usage
        estimate = self._estimate(usage, [name for name in names if name])
        if estimate is None:
            return usage
        return replace(usage, cost_usd=round(estimate, 8), estimated=True)

    def learn(self, usage: Usage, *names: str | None) -> None:
        """Remember the rate that a reported cost implies."""
        if usage.cost_usd and usage.tokens and not usage.estimated:
            rate = usage.cost_usd / cost(usage, _PROPORTIONS)
            files.write_cache(self._file, self._read_rates() | {name: rate for name in names if name})

    def _estimate(self, usage: Usage, names: list[str]) -> float | None:
        for name in names:
            if name in self._prices:
                return cost(usage, self._prices[name])
        for name in names:
            if name in self._rates:
                return cost(usage, _PROPORTIONS) * self._rates[name]
        return None

    def _read_rates(self) -> dict[str, float]:
        return files.read_typed_json(self._file, dict[str, float]) or {}
