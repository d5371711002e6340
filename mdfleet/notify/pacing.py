"""When to send: after a burst is over, and ever less often to a service that fails."""

from __future__ import annotations

from collections.abc import Set

TICK = 0.25
_LONGEST_RETRY = 60
_LONGEST_BURST = 6  # times the quiet that ends one, so that a steady trickle is not held for ever


class Burst:
    def __init__(self, quiet: float) -> None:
        self._quiet = quiet
        self._arrived: dict[str, float] = {}

    def is_over(self, waiting: Set[str], now: float) -> bool:
        self._arrived = {key: self._arrived.get(key, now) for key in waiting}
        ages = [now - arrived for arrived in self._arrived.values()]
        return not ages or min(ages) >= self._quiet or max(ages) >= _LONGEST_BURST * self._quiet


class Backoff:
    def __init__(self) -> None:
        self.until = 0.0
        self._delay = 0.0

    @property
    def failing(self) -> bool:
        return bool(self._delay)

    def failed(self, now: float) -> None:
        self._delay = min(2 * self._delay or 1, _LONGEST_RETRY)
        self.until = now + self._delay

    def succeeded(self) -> None:
        self.until = self._delay = 0.0
