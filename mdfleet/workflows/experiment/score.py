"""Reads a score from what a metric command prints."""

from __future__ import annotations

import math
import re

from mdfleet import words

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(rf"(?<![\w.])[-+]?(?:(?:{_DIGITS})(?:e[-+]?\d+)?|(?:nan|inf(?:inity)?)\b)", re.I)
_LONGEST_LINE = 10_000


class ScoreParser:
    """Listens to a job's output, and finds its score.

    The score is the last number on standard output. With a pattern, it is the last number in the pattern's last match,
    or in the first group of that match if the pattern has groups.
    """

    def __init__(self, pattern: str | None) -> None:
        self._pattern = re.compile(pattern) if pattern else None
        self._last_match: str | None = None

    def begin(self) -> None:
        self._last_match = None

    def on_line(self, line: str, stderr: bool) -> None:
        if stderr:
            return
        for text in words.printable(line[-_LONGEST_LINE:]).split("\n"):
            if self._pattern:
                self._match_pattern(self._pattern, text)
            else:
                self._match_number(text)

    @property
    def value(self) -> float | None:
        numbers = _find_numbers(self._last_match or "")
        if not numbers:
            return None
        number = float(numbers[-1].replace(",", ""))
        if not math.isfinite(number):
            return None
        return number

    def describe_missing(self) -> str:
        """Say what the command printed in place of a score."""
        if self._pattern and self._last_match is None:
            return "nothing that matches metric_pattern"
        return words.one_line(self._last_match or "", 60) or "no number"

    def _match_pattern(self, pattern: re.Pattern[str], text: str) -> None:
        group = 1 if pattern.groups else 0
        for match in pattern.finditer(text):
            self._last_match = match[group] or ""

    def _match_number(self, text: str) -> None:
        for number in _find_numbers(text):
            self._last_match = number
            if number.lower().endswith("nan"):
                return  # In "loss nan at step 3", the last number is not the score.


def _find_numbers(text: str) -> list[str]:
    # Dots that lead up to a number, as in "score...5", are not its decimal point.
    without_leaders = re.sub(r"\.{2,}", " ", text)
    return _NUMBER.findall(without_leaders.replace("−", "-"))
