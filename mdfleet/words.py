"""Text for people: safe to print, short enough to read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_YEAR_9000 = 2.2e11


def printable(text: str) -> str:
    """`text` without anything that a terminal would act on."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", re.sub("\r\n?|[\u2028\u2029]", "\n", text)))


def one_line(text: str, limit: int = 200) -> str:
    return shorten(" ".join(printable(text).split()), limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def tail(text: str, limit: int = 4000) -> str:
    """The end of a command's output, which is where failures are told."""
    text = printable(text).strip("\n")
    if len(text) <= limit:
        return text
    end = text[-limit:]
    return "…\n" + (end.partition("\n")[2] or end)


def listing(items: Iterable[str], limit: int = 5) -> str:
    names = list(items)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def amount(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count / 1000:.1f}k" if count >= 1000 else str(count)


def size(count: int) -> str:
    if count >= 1024**3:
        return f"{count / 1024**3:,.1f} GB"
    return f"{count / 1024**2:.0f} MB" if count >= 10 * 1024**2 else f"{count / 1024:,.0f} KB"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def moment(timestamp: float) -> str:
    return datetime.fromtimestamp(min(max(timestamp, 0), _YEAR_9000)).strftime("%Y-%m-%d %H:%M:%S")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    import difflib

    names = sorted(choices)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Use one of: {listing(names, 30)}." if names else ""
