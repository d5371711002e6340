"""The keys `track`, `limits` and `prefer` of an experiment, which name further values that the metric prints."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass

from mdfleet.model.raw_value import RawValue
from mdfleet.model.syntax import not_understood, strip_comment

FASTER = "faster"
SIMPLER = "simpler"

_NAME = r"[^\W\d][\w./@%-]*"
_LIMIT = re.compile(
    rf"(?P<name>{_NAME}(?: {_NAME})*?)\s*(?::\s*)?(?P<sign><=|>=|<|>|(?<=[\s:])(?:max|min)\b:?|:)\s*"
    r"(?P<bound>[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?)",
    re.I,
)
_SIGNS = {":": "<=", "max": "<=", "max:": "<=", "min": ">=", "min:": ">="}
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
# YAML's brackets and quotes add nothing to the meaning of a limit or a preference.
_PLAIN = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"} | dict.fromkeys("{}[]\"'“”‘’", " "))
_PREFERENCE_WORDS = {"fast": FASTER, "fastest": FASTER, "simple": SIMPLER, "simplest": SIMPLER, "smaller": SIMPLER}
_DIRECTIONS = {"min": -1, "lower": -1, "less": -1, "fewer": -1, "max": 1, "higher": 1, "more": 1}


@dataclass(frozen=True)
class Limit:
    name: str
    sign: str
    bound: float

    def allows(self, value: float) -> bool:
        return bool(_COMPARISONS[self.sign](value, self.bound))

    def __str__(self) -> str:
        return f"{self.name} {self.sign} {self.bound:.12g}"


@dataclass(frozen=True)
class Preference:
    name: str  # FASTER, SIMPLER or the name of a tracked value
    direction: int = -1  # 1 if more is better, -1 if less is better

    @property
    def is_tracked(self) -> bool:
        return self.name not in (FASTER, SIMPLER)

    def __str__(self) -> str:
        if not self.is_tracked:
            return self.name
        return f"{'higher' if self.direction > 0 else 'lower'} in {self.name}"


def normalize(name: str) -> str:
    """Names match whatever their case, and whether spaces, dashes or underscores part their words."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_names(raw: RawValue) -> tuple[str, ...]:
    names = raw.items()
    for name in names:
        if re.search(r"[:=<>]", name):
            raise not_understood(name, "List only names, like [latency_ms]. Bounds go in `limits`.")
    return tuple(names)


def read_limits(raw: RawValue) -> tuple[Limit, ...]:
    text = _plain_text(raw)
    if text.lower() == "none" or _is_prose(text):
        return ()
    if re.search(r"[^\s,;]", _LIMIT.sub("", text)):
        raise not_understood(
            text, "Write each as a name, a sign and a plain number: [latency_ms <= 50, recall >= 0.9]."
        )
    limits = []
    for match in _LIMIT.finditer(text):
        sign = match["sign"].lower()
        limits.append(Limit(match["name"], _SIGNS.get(sign, sign), float(match["bound"].replace("_", ""))))
    return tuple(limits)


def read_preferences(raw: RawValue) -> tuple[Preference, ...]:
    text = _plain_text(raw)
    if text.lower() == "none":
        return ()
    return tuple(_parse_preference(item) for item in re.split(r"[,;\n]| or ", text) if item.strip())


def _parse_preference(item: str) -> Preference:
    direction = -1
    names = []
    for word in item.replace(":", " ").split():
        if word.lower() in _DIRECTIONS:
            direction = _DIRECTIONS[word.lower()]
        else:
            names.append(word)
    if len(names) != 1 or not re.fullmatch(_NAME, names[0]):
        raise not_understood(
            item.strip(), "Use faster, simpler, or a value that the metric prints: `lower latency_ms`."
        )
    word = names[0].lower()
    if word in (FASTER, SIMPLER, *_PREFERENCE_WORDS):
        return Preference(_PREFERENCE_WORDS.get(word, word))
    return Preference(names[0], direction)


def _plain_text(raw: RawValue) -> str:
    """The value's lines, without comments, bullets, brackets and quotes."""
    lines = [strip_comment(line).strip().removeprefix("- ") for line in [raw.first, *raw.rest]]
    return "\n".join(lines).translate(_PLAIN).strip()


def _is_prose(text: str) -> bool:
    """Words without a number or a sign, like `limits: no new dependencies`, are the user's own note."""
    return len(text.split()) > 1 and not re.search(r"[\d<>:=]", text)
