"""The progress plot, as an SVG that needs nothing to show it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from mdfleet import words
from mdfleet.workflows.experiment.state import ExperimentState, Row, TrialStatus

_WIDTH, _HEIGHT = 800, 430
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 776, 72, 350
_GREEN, _GREY, _RED, _INK, _GRID = "#1a7f37", "#8c959f", "#cf222e", "#424a53", "#e6e9ed"
_LABELS = 8  # gains named on the plot: the largest
_LETTER = 6.2  # the width of one, in a label


@dataclass(frozen=True)
class _Axes:
    last: int
    low: float
    high: float

    def x(self, index: float) -> float:
        return round(_LEFT + 14 + (_RIGHT - _LEFT - 28) * index / self.last, 1)

    def y(self, score: float) -> float:
        share = (min(max(score, self.low), self.high) - self.low) / (self.high - self.low)
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)


def draw(state: ExperimentState, title: str, subtitle: str) -> str:
    """Trials run left to right in the order judged. Those without a score are crosses under the axis."""
    axes = _Axes(max(len(state.rows) - 1, 1), *_range(state))
    points = [(axes.x(state.rows.index(row)), axes.y(state.metric(row) or 0)) for row in state.kept]
    steps = "M{} {}".format(*points[0]) + "".join(f"H{x}V{y}" for x, y in points[1:]) + f"H{_RIGHT}"
    noise = state.judge().noise
    legend = [("● kept", _GREEN, 0), ("● discarded", _GREY, 64), ("× crashed or refused", _RED, 160)]
    legend += [("shaded: ±2σ of one measurement", _INK, 310)] if noise else []
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif">',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(_LEFT, 30, words.one_line(title, 75), size=17, colour="#1f2328"),
        _text(_LEFT, 51, f"{subtitle}; {state.direction} is better", size=13),
        *_grid(axes),
        *_band(axes, points, noise),
        f'<path d="{steps}" fill="none" stroke="{_GREEN}" stroke-width="2"/>',
        *(_mark(state, axes, index, row) for index, row in enumerate(state.rows)),
        *_labels(state, points),
        *(_text(_LEFT + offset, _HEIGHT - 16, label, colour=colour) for label, colour, offset in legend),
        _text(_RIGHT, _HEIGHT - 16, "trials, in the order judged", "end"),
        "</svg>",
    ]
    return "\n".join(shapes) + "\n"


def _grid(axes: _Axes) -> list[str]:
    shapes = [f'<path d="M{_LEFT} {_BOTTOM}H{_RIGHT}" stroke="{_GREY}"/>']
    for tick in _ticks(axes.low, axes.high):
        shapes.append(f'<path d="M{_LEFT} {axes.y(tick)}H{_RIGHT}" stroke="{_GRID}"/>')
        shapes.append(_text(_LEFT - 8, axes.y(tick) + 4, f"{tick:.7g}", "end"))
    whole = (tick for tick in _ticks(0, axes.last) if tick % 1 == 0)
    return shapes + [_text(axes.x(tick), _BOTTOM + 36, f"{tick:g}", "middle") for tick in whole]


def _band(axes: _Axes, points: list[tuple[float, float]], noise: float) -> list[str]:
    """Where a trial that changes nothing would mostly fall."""
    half = min(2 * noise / (axes.high - axes.low), 1) * (_BOTTOM - _TOP)
    shapes = []
    for (x, y), (end, _) in pairwise([*points, (_RIGHT, 0)] if noise else []):
        outline = f"M{x} {max(y - half, _TOP):.1f}H{end}V{min(y + half, _BOTTOM):.1f}H{x}z"
        shapes.append(f'<path d="{outline}" fill="{_GREEN}" fill-opacity="0.1"/>')
    return shapes


def _mark(state: ExperimentState, axes: _Axes, index: int, row: Row) -> str:
    tip = f"<title>{escape(f'Trial {row.trial}, {state.outcome(row)}: {row.hypothesis}')}</title>"
    x, score, discarded = axes.x(index), state.metric(row), row.status == TrialStatus.DISCARD
    if score is None:
        cross = f"M{x - 4:.1f} {_BOTTOM + 9}l8 8m0-8l-8 8"
        return f'<path d="{cross}" stroke="{_GREY if discarded else _RED}" stroke-width="1.8">{tip}</path>'
    paint = f'fill="{_GREY if discarded else _GREEN}"'
    if not axes.low <= score <= axes.high:  # an arrowhead at the edge, pointing to where it lies
        return f'<path d="M{x - 4:.1f} {axes.y(score)}h8l-4 {6 if score < axes.low else -6}z" {paint}>{tip}</path>'
    return f'<circle cx="{x}" cy="{axes.y(score)}" r="{3.5 if discarded else 5}" {paint}>{tip}</circle>'


def _labels(state: ExperimentState, points: list[tuple[float, float]]) -> list[str]:
    """Each gain's hypothesis, on the better side of the line, where no other marks are. None is drawn over another."""
    gains = sorted(range(1, len(points)), key=lambda index: -abs(points[index][1] - points[index - 1][1]))
    heights: list[float] = []
    shapes = []
    for index in gains[:_LABELS]:
        x, y = points[index]
        y += -10 if state.rules.goal > 0 else 18
        # To the right there is room only until the line steps again.
        left, right = x - _LEFT, (points[index + 1][0] if index + 1 < len(points) else _RIGHT) - x
        text = words.shorten(state.kept[index].hypothesis.rstrip("."), min(int(max(left, right) / _LETTER), 56) or 1)
        if all(abs(y - other) > 12 for other in heights):
            heights.append(y)
            anchor = "start" if right >= min(left, len(text) * _LETTER) else "end"
            shapes.append(_text(x, y, text, anchor, size=11, colour=_GREEN))
    return shapes


def _range(state: ExperimentState) -> tuple[float, float]:
    """One wild score must not flatten the rest: it is drawn at the edge."""
    scores = [score for row in state.rows if (score := state.metric(row)) is not None]
    kept = [score for row in state.kept if (score := state.metric(row)) is not None]
    reach = max((max(kept) - min(kept)) / 2, 4 * state.judge().noise) or abs(kept[0]) or 1
    near = [score for score in scores if min(kept) - reach <= score <= max(kept) + reach]
    low, high = min(near), max(near)
    margin = max((high - low) * 0.1, abs(high) * 1e-9) if high > low else abs(high) * 0.05 or 1
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 8))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 8.001)
    return [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12, colour: str = _INK) -> str:
    return f'<text x="{x}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
