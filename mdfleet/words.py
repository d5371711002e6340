"""Formats text and numbers for users, so that they are safe to print and short enough to read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_LINE_BREAK = re.compile("\r\n?|[\u2028\u2029]")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CENT = 0.01
MAX_TIMESTAMP = 2.2e11  # This is near the year 9000. `datetime` cannot go past 9999.
_UNSEEN_CHARACTER = re.compile(f"{_CONTROL_CHARACTER.pattern}|[\n\u2028\u2029]")


def printable(text: str) -> str:
    """Remove everything that a terminal would act on."""
    text = _LINE_BREAK.sub("\n", text)
    text = _ESCAPE_SEQUENCE.sub("", text)
    return _CONTROL_CHARACTER.sub("", text)


def escaped(line: str) -> str:
    """Spell out the characters that `printable` would remove, and line breaks, for a reader who must miss nothing."""
    return _UNSEEN_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], line)


def one_line(text: str, limit: int = 200) -> str:
    return shorten(" ".join(printable(text).split()), limit)


def without_credentials(text: str) -> str:
    """Remove the user name and password from each URL. A token may stand in the place of either."""
    return re.sub(r"://[^/\s]*@", "://", text)


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 1].rstrip() + "…"


def tail(text: str, limit: int = 4000) -> str:
    """Return the last lines of a command's output, which is where failures are usually reported."""
    text = printable(text).strip("\n")
    if len(text) <= limit:
        return text
    end = text[-limit:]
    _, _, whole_lines = end.partition("\n")
    return "…\n" + (whole_lines or end)


def listing(items: Iterable[str], limit: int = 5) -> str:
    """Join items with commas, as in "a, b and 3 more"."""
    names = list(items)
    text = ", ".join(names[:limit])
    if len(names) > limit:
        text += f" and {len(names) - limit} more"
    return text


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {noun}s"


def duration(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    if minutes:
        return f"{minutes}m{whole_seconds:02}s"
    return f"{whole_seconds}s"


def short_count(count: int) -> str:
    """Abbreviate a count, as in "1.2k" or "3.4M"."""
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    if count >= 1000:
        return f"{count / 1000:.1f}k"
    return str(count)


def file_size(count: int) -> str:
    """Format a number of bytes."""
    if count >= 1024**3:
        return f"{count / 1024**3:,.1f} GB"
    if count >= 10 * 1024**2:
        return f"{count / 1024**2:.0f} MB"
    return f"{count / 1024:,.0f} KB"


def small_file_size(count: int) -> str:
    """Like `file_size`, but a file of a few bytes does not look empty."""
    if count < 1024:
        return plural(count, "byte")
    return file_size(count)


def dollars(cost: float, estimated: bool = False) -> str:
    """Format a cost for a narrow column, in which `~` marks an estimate."""
    if 0 < cost < _CENT:
        return "<$0.01"
    sign = "~$" if estimated else "$"
    return f"{sign}{cost:,.2f}"


def money(cost: float, estimated: bool = False, is_partial: bool = False) -> str:
    """Put a cost into words. One that `is_partial` leaves out runs of unknown cost."""
    if cost < _CENT and is_partial:
        return "under a cent known"
    if 0 < cost < _CENT:
        return "under a cent"
    amount = dollars(cost)
    if estimated and is_partial:
        return f"about {amount} or more"
    if estimated:
        return f"about {amount}"
    if is_partial:
        return f"at least {amount}"
    return amount


def local_time(timestamp: float) -> str:
    """Format a timestamp as a local date and time."""
    timestamp = min(max(timestamp, 0), MAX_TIMESTAMP)
    return datetime.fromtimestamp(timestamp).strftime("%Y-%m-%d %H:%M:%S")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to a mistyped word, or else all the choices."""
    import difflib

    names = sorted(choices)
    if not names:
        return ""
    matches = difflib.get_close_matches(word, names, n=1)
    if matches:
        return f"Did you mean {matches[0]}?"
    return f"Use one of: {listing(names, 30)}."
