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
_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d*)?|\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SIGN = r"<=|>=|<|>|\b(?:max|min)\b:?|:"
# A limit may lack a name, as the second one in `latency_ms: {min: 1, max: 50}` does.
_LIMIT = re.compile(
    rf"(?:(?P<name>{_NAME}(?: {_NAME})*?)\s*:?\s*)??(?P<sign>{_SIGN})\s*(?P<bound>{_NUMBER})(?P<unit>[a-z]*)", re.I
)
_SIGNS = {"max": "<=", "min": ">="}
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
# YAML's brackets and quotes add nothing to the meaning of a limit or a preference.
_PLAIN = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"} | dict.fromkeys("{}[]\"'“”‘’", " "))

_BUILT_IN = {
    FASTER: re.compile(r"fast(?:er|est)?(?: code)?|speed", re.I),
    SIMPLER: re.compile(
        r"(?:simple|simpler|simplest|smaller|shorter)(?: code)?|simplicity|less code|fewer lines", re.I
    ),
}
_LOWER = ("min", "low", "lower", "lowest", "less", "fewer", "smaller")
_HIGHER = ("max", "high", "higher", "highest", "more", "larger")
# Unless the user says which way is better, it is up for a name that has one of these words, and down for any other.
_MORE_IS_BETTER = re.compile(
    r"(?<![a-z])(?:acc|accuracy|auc|coverage|f1|fps|per_s|per_sec|per_second|precision|qps|recall|speedup|throughput)"
    r"(?![a-z])"
)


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
    text = re.sub(r"\band\b", ",", _plain_text(raw))
    if text.lower() == "none":
        return ()
    error = not_understood(text, "Write each as a name, a sign and a plain number: [latency_ms <= 50, recall >= 0.9].")
    if re.search(r"[^\s,;]", _LIMIT.sub("", text)):
        raise error

    limits = []
    name = ""
    for match in _LIMIT.finditer(text):
        name = match["name"] or name
        # A unit is never converted, so it must be the one in the name, as in `latency_ms < 50ms`.
        has_other_unit = match["unit"] and not normalize(name).endswith(f"_{match['unit'].lower()}")
        if not name or has_other_unit:
            raise error
        bound = float(re.sub("[_,]", "", match["bound"]))
        limits.append(Limit(name, _parse_sign(match["sign"], name), bound))
    return tuple(limits)


def read_preferences(raw: RawValue) -> tuple[Preference, ...]:
    text = _plain_text(raw)
    if text.lower() == "none":
        return ()
    items = [item.strip() for item in re.split(r"[,;\n]|\b(?:or|and|then) ", text)]
    return tuple(_parse_preference(item) for item in items if item)


def _parse_sign(typed: str, name: str) -> str:
    sign = typed.lower().removesuffix(":")
    if sign:
        return _SIGNS.get(sign, sign)
    if _usual_direction(name) > 0:
        return ">="
    return "<="


def _parse_preference(item: str) -> Preference:
    for name, spellings in _BUILT_IN.items():
        if spellings.fullmatch(item):
            return Preference(name)

    direction = 0
    name_words = []
    for word in item.replace(":", " ").split():
        if word.lower() in _LOWER:
            direction = -1
        elif word.lower() in _HIGHER:
            direction = 1
        else:
            name_words.append(word)
    name = " ".join(name_words)
    if not re.fullmatch(_NAME, name):
        raise not_understood(item, "Use faster, simpler, or a value that the metric prints: `lower latency_ms`.")
    return Preference(name, direction or _usual_direction(name))


def _usual_direction(name: str) -> int:
    if _MORE_IS_BETTER.search(normalize(name)):
        return 1
    return -1


def _plain_text(raw: RawValue) -> str:
    """The value's lines, without comments, bullets, brackets and quotes."""
    lines = [strip_comment(line).strip().removeprefix("- ") for line in [raw.first, *raw.rest]]
    return "\n".join(lines).translate(_PLAIN).strip()
