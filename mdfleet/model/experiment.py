"""The keys of an experiment. They are read only in a task that has `metric`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import globs, needs, times, tracking, values
from mdfleet.model.needs import Needs
from mdfleet.model.raw_value import RawValue
from mdfleet.model.syntax import not_understood
from mdfleet.model.tracking import Limit, Preference

FEWEST_MEASUREMENTS = 10


@dataclass(frozen=True)
class Experiment:
    """What a task measures, in which direction, and when it stops. docs/experiments.md explains each key."""

    metric: str
    goal: int = 0  # 1 if more is better, -1 if less is better
    metric_pattern: str | None = None
    metric_timeout: float | None = None
    holdout: str | None = None
    min_gain: float = 0.0
    trials: int | None = None
    parallel: int = 1
    until: str | None = None
    patience: int | None = None
    reach: float | None = None
    measurements: int | None = None
    confidence: float | None = None
    track: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    prefer: tuple[Preference, ...] = ()
    needs: Needs = field(default_factory=dict)
    artifacts: tuple[str, ...] = ()
    artifacts_limit: int = 2 * 1024**3  # The kept artifacts come to at most this many bytes.
    warnings: tuple[str, ...] = ()  # This is no key. It names the lines that were taken for the user's own notes.

    @property
    def tracked_names(self) -> tuple[str, ...]:
        """A value that `limits` or `prefer` names is tracked too."""
        names = [*self.track, *(limit.name for limit in self.limits)]
        names += [preference.name for preference in self.prefer if preference.is_tracked]
        return tuple(dict.fromkeys(names))


def trials_to_drop(answer: str) -> tuple[int, ...]:
    """The numbers in an answer such as `drop 7` or `Drop trials 3 and 7.` Any other answer has none."""
    text = " ".join(answer.lower().replace(",", " ").split())
    if not re.fullmatch(r"drop(?: (?:and )?(?:trials?[ -])?#?[0-9]{1,9})+\.?", text):
        return ()
    return tuple(int(number) for number in re.findall("[0-9]+", text))


def _read_goal(raw: RawValue) -> int:
    word = raw.word().lower()
    if word in ("max", "maximize", "maximise", "higher"):
        return 1
    if word in ("min", "minimize", "minimise", "lower"):
        return -1
    raise not_understood(word, "Use one of: max, min.")


def _read_number(raw: RawValue) -> float:
    try:
        number = float(raw.word().replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise BadInput(f"“{raw.word()}” is not a plain number", "Write it in the metric's own units, like 0.95.")
    return number


def _read_gain(raw: RawValue) -> float:
    gain = _read_number(raw)
    if gain < 0:
        raise BadInput("a gain is never negative", "Give its size, whichever way the goal points.")
    return gain


def _read_pattern(raw: RawValue) -> str:
    pattern = raw.command()
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise BadInput(f"not a regular expression: {error}", r"Write it like 'accuracy: (\S+)'.") from None
    return pattern


def _read_until(raw: RawValue) -> str:
    times.parse_deadline(raw.word(), times.ANY_START)
    return raw.word()


def _read_artifacts(raw: RawValue) -> tuple[str, ...]:
    return tuple(globs.clean(item) for item in raw.items(ambiguous=globs.FORGOTTEN_COMMA))


def _read_size(raw: RawValue) -> int:
    size = values.parse_size(raw.word())
    if not size or raw.word()[-1].isdigit():
        raise not_understood(raw.word(), "Use a size above zero with its unit, like 500MB or 2GB.")
    return size


def _read_count(raw: RawValue) -> int:
    return values.parse_count(raw.word())


def _read_measurements(raw: RawValue) -> int:
    count = _read_count(raw)
    if count < FEWEST_MEASUREMENTS:
        fix = f"Allow at least {FEWEST_MEASUREMENTS}."
        raise BadInput(f"{count} would not cover the baseline, a trial and the final estimate", fix)
    return count


def _read_confidence(raw: RawValue) -> float:
    word = raw.word()
    fix = "Write a probability between 0.5 and 1, like 0.99 or 99%."
    try:
        confidence = float(word.removesuffix("%"))
    except ValueError:
        raise not_understood(word, fix) from None
    if word.endswith("%") or confidence >= 50:
        confidence /= 100
    if not 0.5 <= confidence < 1:
        raise not_understood(word, fix)
    return confidence


READERS: Mapping[str, Callable[[RawValue], Any]] = {
    "goal": _read_goal,
    "metric_pattern": _read_pattern,
    "metric_timeout": lambda raw: times.parse_time_limit(raw.word()),
    "holdout": RawValue.command,
    "min_gain": _read_gain,
    "trials": _read_count,
    "parallel": _read_count,
    "until": _read_until,
    "patience": _read_count,
    "reach": _read_number,
    "measurements": _read_measurements,
    "confidence": _read_confidence,
    "track": tracking.read_names,
    "limits": tracking.read_limits,
    "prefer": tracking.read_preferences,
    "needs": lambda raw: needs.parse(raw.items()),
    "artifacts": _read_artifacts,
    "artifacts_limit": _read_size,
}
