"""Adds up the tokens and cost of one Claude Code run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from mdfleet.model.usage import Usage

# The API's usage in a message and the per-model totals in a result have different keys for each field of `Usage`.
_MESSAGE_KEYS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}
_RESULT_KEYS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
}
_MAX_OPEN_MESSAGES = 200
# These are generation 3, and versions 4.0 to 4.6. A date may follow the version.
_SMALL_WINDOW = re.compile(r"claude-(3\b|[a-z]+-4([-.][0-6]\b|[-@]\d{8}|$))")


class ClaudeUsage:
    """Counts tokens from each message while the run goes on. A result's exact totals then replace those counts."""

    def __init__(self) -> None:
        self._model: str | None = None
        self._from_results: Counter[str] = Counter()
        # The messages since the last result: recent messages by id, as their counts may grow, and the sum of the rest.
        self._open_messages: dict[str, Counter[str]] = {}
        self._closed_messages: Counter[str] = Counter()
        self._cost: float | None = None
        self._context: int | None = None
        self._window: int | None = None

    def set_model(self, model: str | None) -> None:
        self._model = model
        if not self._window:
            self._window = _guess_window(model or "")

    def set_context(self, usage: Mapping[str, Any]) -> None:
        """Take the size of the context from the usage of the main agent's latest message."""
        counts = _read_counts(usage, _MESSAGE_KEYS)
        self._context = counts["input"] + counts["cache_read"] + counts["cache_write"]

    def add_message(self, message_id: str, usage: Mapping[str, Any]) -> None:
        """Each content block repeats its message's usage, so only a message's highest figures count."""
        counts = self._open_messages.setdefault(message_id, Counter())
        counts |= _read_counts(usage, _MESSAGE_KEYS)
        if len(self._open_messages) > _MAX_OPEN_MESSAGES:  # A message this old has ended.
            oldest = next(iter(self._open_messages))
            self._closed_messages += self._open_messages.pop(oldest)

    def add_result(self, result: Mapping[str, Any]) -> bool:
        """Take the totals from a result event, and return whether it had any."""
        # The event's other totals include the earlier runs of a resumed conversation.
        models = result.get("model_usage_since_last_result")
        if models is None:
            # Versions that lack that key report the total of this process alone.
            models = result.get("modelUsage", {})
            self._from_results = Counter()
            self._cost = None
        if not models:
            return False
        for model, usage in models.items():
            self._from_results.update(_read_counts(usage, _RESULT_KEYS))
            self._cost = (self._cost or 0) + float(usage.get("costUSD") or 0)
            if model == self._model or len(models) == 1:
                self._window = usage.get("contextWindow")
        self._open_messages.clear()
        self._closed_messages.clear()
        return True

    def total(self) -> Usage:
        """Return the usage so far. The cost is unknown while there are messages that no result covers."""
        counts = sum(self._open_messages.values(), self._from_results + self._closed_messages)
        return Usage(
            input=counts["input"],
            output=counts["output"],
            cache_read=counts["cache_read"],
            cache_write=counts["cache_write"],
            cost_usd=None if self._open_messages else self._cost,
            context=self._context,
            window=self._window,
        )


def _read_counts(usage: Mapping[str, Any], keys: Mapping[str, str]) -> Counter[str]:
    return Counter({field: int(usage.get(key) or 0) for field, key in keys.items()})


def _guess_window(model: str) -> int:
    """Claude Code reports the context window only in its result.

    Only models known to have a small window get one. Too large a guess does no harm, as Claude Code then compacts.
    """
    if _SMALL_WINDOW.search(model) and "[1m]" not in model.lower():
        return 200_000
    return 1_000_000
