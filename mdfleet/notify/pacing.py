"""Decides when to send: after a burst of news is over, and less and less often to a service that keeps failing."""

from __future__ import annotations

from collections.abc import Set

_FIRST_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60
# A burst lasts at most this many quiet periods, so that a steady trickle of news is not held back for ever.
_LONGEST_BURST = 6


class Burst:
    """Holds news back until nothing new has come for `quiet` seconds, so that it can go out as one message."""

    def __init__(self, quiet: float) -> None:
        self._quiet = quiet
        self._first_seen: dict[str, float] = {}

    def is_over(self, unsent_keys: Set[str], now: float) -> bool:
        self._first_seen = {key: self._first_seen.get(key, now) for key in unsent_keys}
        ages = [now - seen for seen in self._first_seen.values()]
        if not ages:
            return True
        return min(ages) >= self._quiet or max(ages) >= _LONGEST_BURST * self._quiet


class Backoff:
    """The delay before the next try, which doubles with each failure in a row."""

    def __init__(self) -> None:
        self.retry_at = 0.0
        self._delay = 0.0

    @property
    def is_failing(self) -> bool:
        return self._delay > 0

    @property
    def keeps_failing(self) -> bool:
        """Whether at least three tries in a row have failed."""
        return self._delay >= 4 * _FIRST_RETRY_SECONDS

    def record_failure(self, now: float) -> None:
        self._delay = min(max(2 * self._delay, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
        self.retry_at = now + self._delay

    def reset(self) -> None:
        self.retry_at = 0.0
        self._delay = 0.0
