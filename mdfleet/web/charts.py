"""Lays out the bar charts of the daily figures. Places are percentages, so that a chart fits any width."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from mdfleet import words
from mdfleet.api.daily import Day

_MOST_LABELS = 4  # This many dates fit side by side on a phone.
_LEAST_HEIGHT = 2  # A day with a little must not look like a day with nothing.
_TIME_SCALES = [60, 120, 600, 1200, 1800, *(hours * 3600 for hours in (1, 2, 4, 6, 8, 12, 16, 24, 26))]


@dataclass(frozen=True)
class Bar:
    middle: float
    height: float
    label: str  # This is the date under the bar. Most bars have none.
    text: str
    is_unknown: bool  # The day's figure leaves something out.


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    total: str
    top: str  # the value at the top of the scale
    half: str
    bar_width: float
    bars: list[Bar]


def of_days(days: Sequence[Day]) -> list[Chart]:
    return [_landings(days), _cost(days), _time_lost(days)]


def _landings(days: Sequence[Day]) -> Chart:
    values = [day.landed for day in days]
    bars = [(day.landed, f"{day.landed} landed", False) for day in days]
    top = _round_up(max(*values, 2))
    return _chart("landings", "Landings", f"{sum(values):,}", days, bars, top, "{:,.0f}".format)


def _cost(days: Sequence[Day]) -> Chart:
    values = [day.cost_usd or 0 for day in days]
    bars = [(day.cost_usd or 0, _cost_text([day]), day.unpriced_runs > 0) for day in days]
    top = _round_up(max(*values, 0.02))
    return _chart(
        "cost", "Cost", _cost_text(days), days, bars, top, lambda value: words.dollars(value).removesuffix(".00")
    )


def _cost_text(days: Sequence[Day]) -> str:
    known = sum(day.cost_usd or 0 for day in days)
    is_partial = any(day.unpriced_runs for day in days)
    if is_partial and not known:
        return "unknown"
    return words.money(known, any(day.cost_is_estimate for day in days), is_partial)


def _time_lost(days: Sequence[Day]) -> Chart:
    values = [day.limit_seconds for day in days]
    bars = [(value, words.duration(value), False) for value in values]
    top = next((scale for scale in _TIME_SCALES if scale >= max(values)), max(values))
    return _chart("limits", "Time lost to limits", words.duration(sum(values)), days, bars, top, _round_duration)


def _round_duration(seconds: float) -> str:
    return words.duration(seconds).replace("h00m", "h").replace("m00s", "m")


def _round_up(value: float) -> float:
    """The next round number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(factor * unit for factor in (1, 2, 4, 6, 8, 10) if factor * unit >= value)


def _chart(
    name: str,
    title: str,
    total: str,
    days: Sequence[Day],
    figures: Sequence[tuple[float, str, bool]],
    top: float,
    format_scale: Callable[[float], str],
) -> Chart:
    """`figures` has each day's value, that value in words, and whether it leaves something out."""
    slot = 100 / len(days)
    label_every = math.ceil(len(days) / _MOST_LABELS)
    bars = []
    for index, (day, (value, text, is_unknown)) in enumerate(zip(days, figures, strict=True)):
        when = date.fromisoformat(day.date)
        label = f"{when.day} {when:%b}"
        height = max(100 * value / top, _LEAST_HEIGHT) if value else 0
        is_labelled = (len(days) - 1 - index) % label_every == 0
        middle = round(slot * (index + 0.5), 2)
        bars.append(Bar(middle, round(height, 2), label if is_labelled else "", f"{label}: {text}", is_unknown))
    return Chart(name, title, total, format_scale(top), format_scale(top / 2), round(slot * 0.7, 2), bars)
