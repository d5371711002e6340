"""Reads the score, and the tracked values, from what a metric command prints."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from mdfleet import words
from mdfleet.model.tracking import normalize
from mdfleet.workflows.experiment.measuring.output import OutputLines

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(rf"(?<![\w.])[-+]?(?:(?:{_DIGITS})(?:e[-+]?\d+)?|(?:nan|inf(?:inity)?)\b)", re.I)
# These may part a tracked name from its number, as in `"latency_ms": "12"` or `'loss': np.float64(0.5)`.
_BEFORE_VALUE = r"""["'*)\]]*\s*[:=|][\s*]*(?:[\w.]+\(|["'$€£~])?"""
# What follows a tracked value may be its spread or a remark, as in `12 ms ± 3` or `12 (over 100 runs)`.
_AFTER_VALUE = rf"(?: ?[^\s\d(±+]{{0,8}}\s*(?:(?:±|\+/?-)\s*(?:{_DIGITS})|\([^)]*\)))*"
_LOG_TIME = re.compile(r"^\W*(?:[\d/-]{8,10}[ T])?\d\d:\d\d:\d\d[\d.,:+Z-]*")
_LONGEST_LINE = 10_000
_MOST_FORMS = 1000


class ScoreParser:
    """Listens to a job's output, and finds its score.

    The score is the last number on standard output. With a pattern, it is the last number in the pattern's last match,
    or in the first group of that match if the pattern has groups. A tracked value is not taken for the score.

    A line's *form* is its text without the numbers. Lines of the same form as the score's hold other scores, and so do
    lines of `usual_form`, which is that of the baseline's score.
    """

    def __init__(self, pattern: str | None, tracked_names: Sequence[str] = (), usual_form: str = "") -> None:
        self._pattern = re.compile(pattern) if pattern else None
        self._tracked_patterns = {name: _tracked_pattern(name) for name in tracked_names}
        self._usual_form = usual_form
        self.begin()

    def begin(self) -> None:
        self._last_match: str | None = None
        self._recent_scores: dict[str, list[float]] = {}  # For each form, these are its last two different numbers.
        self.form = ""
        self.output = OutputLines()
        self.tracked: dict[str, float] = {}

    def on_line(self, line: str, stderr: bool) -> None:
        self.output.add(line)
        for text in words.printable(line[-_LONGEST_LINE:]).split("\n"):
            untracked = self._take_tracked(text)
            if stderr:
                continue
            if self._pattern:
                self._match_pattern(self._pattern, text)
            else:
                self._match_number(untracked)

    @property
    def value(self) -> float | None:
        return _last_number(self._last_match or "")

    @property
    def other_value(self) -> float | None:
        """A different score that was printed before the one that counts."""
        for form in (self.form, self._usual_form):
            for score in self._recent_scores.get(form, []):
                if score != self.value:
                    return score
        return None

    def describe_missing(self) -> str:
        """Say what the command printed in place of a score."""
        if self._pattern and self._last_match is None:
            return "nothing that matches metric_pattern"
        if self.tracked and self._last_match is None:
            return "no number but the tracked ones (take the score's own name out of `track`)"
        return words.one_line(self._last_match or "", 60) or "no number"

    def _take_tracked(self, text: str) -> str:
        """Note the line's tracked values, and return the line without them."""
        rest = text
        for name, pattern in self._tracked_patterns.items():
            for match in pattern.finditer(text):
                self.tracked.pop(name, None)
                value = _last_number(match["number"])
                if value is not None:
                    self.tracked[name] = value
            rest = pattern.sub("", rest)
        if rest == text:
            return text
        return _LOG_TIME.sub("", rest)

    def _match_pattern(self, pattern: re.Pattern[str], text: str) -> None:
        group = 1 if pattern.groups else 0
        for match in pattern.finditer(text):
            self._note_score(match[group] or "", pattern.pattern)

    def _match_number(self, text: str) -> None:
        numbers = _find_numbers(text)
        if not numbers:
            return
        # In "loss nan at step 3", the last number is not the score.
        nans = [number for number in numbers if number.lower().endswith("nan")]
        self._note_score((numbers + nans)[-1], " ".join(_NUMBER.sub("#", text).split())[-200:])

    def _note_score(self, text: str, form: str) -> None:
        self._last_match = text
        self.form = form
        score = _last_number(text)
        scores = self._recent_scores.get(form, [])
        has_room = scores or form == self._usual_form or len(self._recent_scores) < _MOST_FORMS
        if score is not None and score not in scores and has_room:
            self._recent_scores[form] = [*scores[-1:], score]


def _tracked_pattern(name: str) -> re.Pattern[str]:
    """Match `name: 1.5`, `Name = 1.5`, JSON's `"name": 1.5` or a line `name 1.5`, but not `other_name: 1.5`."""
    spelled = r"[ _(\[-]+".join(map(re.escape, normalize(name).split("_")))
    label = rf"(?<![\w./-]){spelled}{_BEFORE_VALUE}|^\s*{spelled}\s+"
    return re.compile(rf"(?:{label})(?P<number>{_NUMBER.pattern}){_AFTER_VALUE}", re.I)


def _last_number(text: str) -> float | None:
    numbers = _find_numbers(text)
    if not numbers:
        return None
    number = float(numbers[-1].replace(",", ""))
    if not math.isfinite(number):
        return None
    return number


def _find_numbers(text: str) -> list[str]:
    # Dots that lead up to a number, as in "score...5", are not its decimal point.
    without_leaders = re.sub(r"\.{2,}", " ", text)
    return _NUMBER.findall(without_leaders.replace("−", "-"))
