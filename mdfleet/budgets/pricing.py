"""A cost for runs whose program has not told one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Price
from mdfleet.model.usage import Usage
from mdfleet.system import files

# Only the proportions matter: they turn four counts into one, so that one reported cost gives a rate.
_PROPORTIONS = Price(input=1, output=5, cache_read=0.1, cache_write=1.25)


def cost(usage: Usage, price: Price) -> float:
    cached = [price.input if rate is None else rate for rate in (price.cache_read, price.cache_write)]
    counts = (usage.input, usage.output, usage.cache_read, usage.cache_write)
    return (
        sum((count or 0) * rate for count, rate in zip(counts, (price.input, price.output, *cached), strict=True)) / 1e6
    )


class Pricing:
    """A reported cost comes first, then the settings' prices, then the rate of the last run on the same model."""

    def __init__(self, layout: Layout, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._file = layout.state_dir / "rates.json"
        self._rates = self._read()

    def knows(self, *names: str | None) -> bool:
        return any(name in self._prices or name in self._rates for name in names)

    def priced(self, usage: Usage, *names: str | None) -> Usage:
        """`names` are those under which a price may stand: the model as reported and as asked for, and the agent."""
        if not usage.tokens or usage.cost_usd is not None:
            return usage
        if price := next((self._prices[name] for name in names if name in self._prices and name), None):
            return replace(usage, cost_usd=round(cost(usage, price), 8), estimated=True)
        if rate := next((self._rates[name] for name in names if name in self._rates and name), None):
            return replace(usage, cost_usd=round(cost(usage, _PROPORTIONS) * rate, 8), estimated=True)
        return usage

    def learn(self, usage: Usage, *names: str | None) -> None:
        if usage.cost_usd and usage.tokens and not usage.estimated:
            rates = dict.fromkeys(filter(None, names), usage.cost_usd / cost(usage, _PROPORTIONS))
            files.write_cache(self._file, self._read() | rates)

    def _read(self) -> dict[str, float]:
        return files.read_as(self._file, dict[str, float]) or {}
