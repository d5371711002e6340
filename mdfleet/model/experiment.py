"""The keys that make a task an experiment. They mean something only in a file that has `metric`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import needs, values
from mdfleet.model.needs import Needs
from mdfleet.model.values import Raw

_GOALS = {"max": 1, "maximize": 1, "maximise": 1, "higher": 1, "min": -1, "minimize": -1, "minimise": -1, "lower": -1}


@dataclass(frozen=True)
class Experiment:
    metric: str
    goal: int = 0  # 1 if more is better, -1 if less is
    metric_pattern: str | None = None
    metric_timeout: float | None = None
    holdout: str | None = None
    min_gain: float = 0.0
    trials: int | None = None
    parallel: int = 1
    until: str | None = None
    patience: int | None = None
    reach: float | None = None
    needs: Needs = field(default_factory=dict)


def _goal(raw: Raw) -> int:
    if (word := raw.word().lower()) not in _GOALS:
        values.choice(word, ("max", "min"))
    return _GOALS[word]


def _number(raw: Raw) -> float:
    try:
        number = float(raw.word().replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise BadInput(f"“{raw.word()}” is not a plain number", "Write it in the metric's own units, like 0.95.")
    return number


def _gain(raw: Raw) -> float:
    if (number := _number(raw)) < 0:
        raise BadInput("a gain is never negative", "Give its size, whichever way the goal points.")
    return number


def _pattern(raw: Raw) -> str:
    try:
        re.compile(pattern := raw.command())
    except (re.error, RecursionError, OverflowError) as error:
        raise BadInput(f"not a regular expression: {error}", r"Write it like 'accuracy: (\S+)'.") from None
    return pattern


def _until(raw: Raw) -> str:
    values.deadline(raw.word(), 86400)
    return raw.word()


READERS: Mapping[str, Callable[[Raw], Any]] = {
    "goal": _goal,
    "metric_pattern": _pattern,
    "metric_timeout": lambda raw: values.time_limit(raw.word()),
    "holdout": Raw.command,
    "min_gain": _gain,
    "trials": lambda raw: values.count(raw.word()),
    "parallel": lambda raw: values.count(raw.word()),
    "until": _until,
    "patience": lambda raw: values.count(raw.word()),
    "reach": _number,
    "needs": lambda raw: needs.parse(raw.items()),
}
