"""A forge's answer to one request."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from mdfleet import words

_DEFAULT_PAUSE = 60  # When GitHub names no time, it asks for a minute, and for longer each time that it refuses.
_LONGEST_PAUSE = 2 * 3600


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # The names are in lower case.
    body: bytes

    @property
    def message(self) -> str:
        """The forge's own words for an error. A proxy's page of HTML has none."""
        try:
            error = json.loads(self.body)
            parts = [error["message"]]
            for detail in error.get("errors") or ():
                if isinstance(detail, dict):
                    detail = detail.get("message") or f"{detail.get('field')} is {detail.get('code')}"
                parts.append(detail)
        except (ValueError, KeyError, TypeError):
            return ""
        return words.one_line(": ".join(map(str, parts)), limit=400)

    @property
    def is_rate_limit(self) -> bool:
        if self.status != 403:
            return self.status == 429
        return "retry-after" in self.headers or self.is_last_allowed or "rate limit" in self.message.lower()

    @property
    def is_last_allowed(self) -> bool:
        """Whether the login has no requests left until its rate limit is reset."""
        return self.headers.get("x-ratelimit-remaining") == "0"

    def pause_end(self, earlier_refusals: int) -> float:
        """Return when the next request may be made after a rate limit, in seconds since the epoch."""
        now = time.time()
        # The forge's clock may differ from this machine's, so its times are compared with its own Date header.
        forge_now = _parse_date(self.headers.get("date", "")) or now
        retry_after = self.headers.get("retry-after", "")
        retry_date = _parse_date(retry_after)
        reset = self.headers.get("x-ratelimit-reset", "")

        seconds: float = _DEFAULT_PAUSE * 2**earlier_refusals
        if retry_after.isdecimal():
            seconds = int(retry_after)
        elif retry_date:
            seconds = retry_date - forge_now
        elif self.is_last_allowed and reset.isdecimal():
            seconds = int(reset) - forge_now
        return now + min(max(seconds, 1), _LONGEST_PAUSE)


def _parse_date(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(text).timestamp()
    return None
