"""The kinds of value in tasks, lanes and settings, in the spellings that users type. Times are in `times`."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from mdfleet import words
from mdfleet.model import names
from mdfleet.model.syntax import not_understood

_PRIORITIES = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
_BYTES_PER_UNIT = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_TOKENS_PER_UNIT = {"": 1, "k": 1e3, "m": 1e6}
_AMOUNT = r"(\d{1,12}(?:[.,]\d+)?|\.\d+)"
_LINK = re.compile(r"\[\[(?P<wiki>[^|#\]]*+).*\]\]|\[[^\]]*\]\(<?(?P<markdown>.*?)>?\)")


@dataclass(frozen=True)
class Budget:
    """A cap in dollars or in tokens."""

    dollars: float = math.inf
    tokens: float = math.inf

    def __str__(self) -> str:
        if self.dollars != round(self.dollars, 2):  # A cap that was set in fractions of a cent keeps them.
            return f"${self.dollars:f}".rstrip("0")
        if self.dollars < math.inf:
            return f"${self.dollars:.2f}"
        return f"{words.short_count(int(self.tokens))} tokens"


def parse_priority(text: str) -> int:
    number = re.fullmatch(r"p?\s?0*([0-4])(?:[.,]0+)?", unicodedata.normalize("NFKC", text), re.I)
    if number:
        return int(number[1])
    if text.lower() in _PRIORITIES:
        return _PRIORITIES[text.lower()]
    raise not_understood(text, "Use 0 (first) to 4, P0 to P4, critical, high, medium or low.")


def parse_choice(text: str, allowed: Sequence[str]) -> str:
    if text.lower() not in allowed:
        raise not_understood(text, f"Use one of: {', '.join(allowed)}.")
    return text.lower()


def parse_count(text: str, minimum: int = 1) -> int:
    match = re.fullmatch(r"\+?(\d{1,9})(?:\.0+)?", text)
    if not match or int(match[1]) < minimum:
        raise not_understood(text, f"Use a whole number, {minimum} or more.")
    return int(match[1])


def parse_size(text: str) -> int:
    """Return the bytes in `500MB` or `2 GB`."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([kmgt]?)i?b?", text.lower())
    if not match:
        raise not_understood(text, "Use a size like 500MB or 2GB.")
    number, unit = match.groups()
    return int(float(number) * _BYTES_PER_UNIT[unit])


def parse_budget(text: str) -> Budget:
    """Read dollars like `$2`, or tokens like `500k`."""
    typed = text.lower()
    if re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])", typed):
        raise not_understood(text, "The dot could mark thousands or a fraction. Write it like $1500, $1.50 or 500k.")
    if not re.match(r"\D*0,", typed):  # The comma in `$0,500` is a decimal comma, not a thousands separator.
        typed = re.sub(r"(?<=\d)[,_' ](?=\d{3}(?!\d))", "", typed)

    cap = _dollar_budget(typed) or _token_budget(typed)
    if cap is None:
        raise not_understood(text, "Use dollars like $2, or tokens like 500k.")
    if cap.dollars == 0 or cap.tokens == 0:
        raise not_understood(text, "A budget must be more than zero. Leave it out to set no limit.")
    return cap


def _dollar_budget(typed: str) -> Budget | None:
    match = re.fullmatch(rf"(?:\$|us\$|usd)\s*{_AMOUNT}|{_AMOUNT}\s*(?:\$|usd|dollars?)", typed)
    if not match:
        return None
    amount = match[1] or match[2]
    return Budget(dollars=float(amount.replace(",", ".")))


def _token_budget(typed: str) -> Budget | None:
    match = re.fullmatch(rf"{_AMOUNT}\s*+([km]?)\s*+(tokens?)?", typed)
    if not match:
        return None
    amount, unit, word = match.groups()
    tokens = float(amount.replace(",", ".")) * _TOKENS_PER_UNIT[unit]
    if not unit and not word and tokens < 1000:  # A bare 2 could mean dollars.
        return None
    return Budget(tokens=tokens)


def parse_task_id(text: str) -> str:
    """Read an id, which may also be given as a file name, a path, a wiki link or a markdown link."""
    link = _LINK.fullmatch(text)
    if link:
        text = link["wiki"] or unquote(link["markdown"] or "")
    file_name = re.split(r"[/\\]", text.strip())[-1]
    stem = re.sub(r"\.md$", "", file_name, flags=re.I)
    if names.task_id(f"{stem}.md") is None:
        raise not_understood(text, "Use a task's id: its file name without .md.")
    return unicodedata.normalize("NFC", stem)


def parse_repo_path(text: str) -> str:
    """Read a path or glob within the repository, and return it as git would write it."""
    parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"!|~/|[A-Za-z]:[/\\]", text) or not text.isprintable():
        raise not_understood(text, "Give a path from the repository's root, without `..`, `~` or `!`.")
    return "/".join(parts)
