"""Draws `progress.svg`, a self-contained plot of an experiment's scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from mdfleet import words
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow, TrialStatus

_WIDTH, _HEIGHT = 800, 430
_NARROW_WIDTH = 360
_LEFT, _TOP, _BOTTOM = 72, 72, 350  # With `_Axes.right`, these are the edges of the area that has the scores.
_RIGHT_MARGIN = 24
_PADDING = 14
_LEGEND_Y = _HEIGHT - 16
_NOISE_LEGEND = "shaded: ±2σ of one measurement"

_GREEN = "#1a7f37"
_GREY = "#8c959f"
_RED = "#cf222e"
_TEXT_COLOUR = "#424a53"
_TITLE_COLOUR = "#1f2328"
_GRID_COLOUR = "#e6e9ed"

_MAX_INTERVALS = 8  # An axis has at most this many intervals between its ticks.
_MAX_LABELS = 8
_LONGEST_LABEL = 56
_LABEL_HEIGHT = 12
_LETTER_WIDTH = 6.2
_SUBTITLE_ROOM = 1450  # The subtitle fits while its length times its font size is at most this.


@dataclass(frozen=True)
class _Axes:
    """Turns a row's position and its score into pixels."""

    last_position: float
    low: float
    high: float
    right: int

    def x(self, position: float) -> float:
        return round(_LEFT + _PADDING + (self.right - _LEFT - 2 * _PADDING) * position / self.last_position, 1)

    def y(self, score: float) -> float:
        clamped = min(max(score, self.low), self.high)
        share = (clamped - self.low) / (self.high - self.low)
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)


class _Plateau(NamedTuple):
    """The level part of the line, along which one commit was the best."""

    start: float
    end: float
    y: float


def draw(state: ExperimentState, title: str, subtitle: str) -> str:
    """Trials run from left to right in the order judged. A trial without a score is a cross under the axis."""
    subtitle = f"{subtitle}; {state.direction} is better"
    axes = _fit_axes(state, _WIDTH - _RIGHT_MARGIN)
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif">',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(_LEFT, 30, words.one_line(title, 75), size=17, colour=_TITLE_COLOUR),
        _text(_LEFT, 51, subtitle, size=min(13, _SUBTITLE_ROOM // len(subtitle))),
        *_draw_scores(state, axes),
        *_draw_legend(_LEFT),
    ]
    if state.noise:
        shapes.append(_text(_LEFT + 310, _LEGEND_Y, _NOISE_LEGEND))
    shapes.append(_text(axes.right, _LEGEND_Y, "trials, in the order judged", "end"))
    return "\n".join([*shapes, "</svg>\n"])


def draw_narrow(state: ExperimentState) -> str:
    """The same plot for a phone, on which its letters keep their size. The page around it has the title."""
    axes = _fit_axes(state, _NARROW_WIDTH - _PADDING)
    top = _TOP - 40
    caption = f"By trial; {state.direction} is better"
    if state.noise:
        caption = f"{state.direction} is better; {_NOISE_LEGEND}"
    view_box = f"0 {top} {_NARROW_WIDTH} {_HEIGHT - top}"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view_box}" font-family="sans-serif">',
        _text(_PADDING, top + 22, caption),
        *_draw_scores(state, axes),
        *_draw_legend(_PADDING),
    ]
    return "\n".join([*shapes, "</svg>\n"])


def _draw_scores(state: ExperimentState, axes: _Axes) -> Iterator[str]:
    plateaus = _find_plateaus(state, axes)
    yield from _draw_grid(axes)
    yield from _draw_night_breaks(state, axes)
    yield from _draw_noise_band(axes, plateaus, state.noise)
    yield _draw_best_line(plateaus)
    for position, row in zip(_positions(state), state.rows, strict=True):
        yield _draw_trial(state, axes, position, row)
    yield from _draw_labels(state, plateaus)


def _fit_axes(state: ExperimentState, right: int) -> _Axes:
    """Scores that are far from the kept ones are left off the scale, so that one wild score cannot flatten the rest."""
    kept = _scores(state, _bests(state))
    reach = max((max(kept) - min(kept)) / 2, 4 * state.noise)
    if not reach:
        reach = abs(kept[0]) or 1
    near = [score for score in _scores(state, state.rows) if min(kept) - reach <= score <= max(kept) + reach]
    low, high = min(near), max(near)
    if high > low:
        margin = max((high - low) * 0.1, abs(high) * 1e-9)
    else:
        margin = abs(high) * 0.05 or 1
    return _Axes(max(*_positions(state), 1), low - margin, high + margin, right)


def _scores(state: ExperimentState, rows: Sequence[TrialRow]) -> list[float]:
    scores = [state.mean_score(row) for row in rows]
    return [score for score in scores if score is not None]


def _positions(state: ExperimentState) -> list[float]:
    """For each row, how many trials had been judged with it. A new start lies between two trials."""
    positions = [0.0]
    judged = 0
    for row in state.rows[1:]:
        if row.trial:
            judged += 1
            positions.append(judged)
        else:
            positions.append(judged + 0.5)
    return positions


def _bests(state: ExperimentState) -> list[TrialRow]:
    return [row for row in state.rows if row.was_best]


def _find_plateaus(state: ExperimentState, axes: _Axes) -> list[_Plateau]:
    starts = [axes.x(position) for position, row in zip(_positions(state), state.rows, strict=True) if row.was_best]
    ends = [*starts[1:], axes.right]
    scores = _scores(state, _bests(state))
    return [_Plateau(start, end, axes.y(score)) for start, end, score in zip(starts, ends, scores, strict=True)]


def _draw_grid(axes: _Axes) -> Iterator[str]:
    yield f'<path d="M{_LEFT} {_BOTTOM}H{axes.right}" stroke="{_GREY}"/>'
    for tick in _ticks(axes.low, axes.high):
        yield f'<path d="M{_LEFT} {axes.y(tick)}H{axes.right}" stroke="{_GRID_COLOUR}"/>'
        yield _text(_LEFT - 8, axes.y(tick) + 4, f"{tick:.7g}", "end")
    for tick in _ticks(0, axes.last_position):
        if tick % 1 == 0:
            yield _text(axes.x(tick), _BOTTOM + 36, f"{tick:g}", "middle")


def _draw_night_breaks(state: ExperimentState, axes: _Axes) -> Iterator[str]:
    judged = 0
    for night in state.nights:
        judged += len(night.trials)
        if night.trials:
            x = min(axes.x(judged + 0.5), axes.right)
            yield f'<path d="M{x} {_TOP}V{_BOTTOM}" stroke="{_GREY}" stroke-dasharray="4"/>'


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers between `low` and `high`, spaced by 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10((high - low) / _MAX_INTERVALS))
    for factor in (1, 2, 5, 10):
        spacing = unit * factor
        if (high - low) / spacing <= _MAX_INTERVALS + 0.001:
            break
    return [number * spacing for number in range(math.ceil(low / spacing), math.floor(high / spacing) + 1)]


def _draw_noise_band(axes: _Axes, plateaus: Sequence[_Plateau], noise: float) -> Iterator[str]:
    """Shade the area in which a trial that changes nothing would mostly fall."""
    if not noise:
        return
    half_height = min(2 * noise / (axes.high - axes.low), 1) * (_BOTTOM - _TOP)
    for start, end, y in plateaus:
        top = max(y - half_height, _TOP)
        bottom = min(y + half_height, _BOTTOM)
        yield f'<path d="M{start} {top:.1f}H{end}V{bottom:.1f}H{start}z" fill="{_GREEN}" fill-opacity="0.1"/>'


def _draw_best_line(plateaus: Sequence[_Plateau]) -> str:
    first = plateaus[0]
    path = f"M{first.start} {first.y}H{first.end}"
    for plateau in plateaus[1:]:
        path += f"V{plateau.y}H{plateau.end}"
    return f'<path d="{path}" fill="none" stroke="{_GREEN}" stroke-width="2"/>'


def _draw_trial(state: ExperimentState, axes: _Axes, position: float, row: TrialRow) -> str:
    description = f"Trial {row.trial}, {figures.format_outcome(state, row)}: {row.hypothesis}"
    if position and not row.trial:
        description = f"{row.hypothesis}: {figures.format_score(state, row)}"
    tooltip = f"<title>{escape(description)}</title>"
    x = axes.x(position)
    score = state.mean_score(row)
    is_discarded = row.status in (TrialStatus.DISCARD, TrialStatus.DROPPED)
    if score is None:
        colour = _GREY if is_discarded else _RED
        cross = f"M{x - 4:.1f} {_BOTTOM + 9}l8 8m0-8l-8 8"
        return f'<path d="{cross}" stroke="{colour}" stroke-width="1.8">{tooltip}</path>'

    colour, radius = (_GREY, 3.5) if is_discarded else (_GREEN, 5)
    y = axes.y(score)
    if axes.low <= score <= axes.high:
        return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}">{tooltip}</circle>'
    # A score that is off the scale is an arrowhead at the edge, which points towards it.
    tip = 6 if score < axes.low else -6
    return f'<path d="M{x - 4:.1f} {y}h8l-4 {tip}z" fill="{colour}">{tooltip}</path>'


def _draw_labels(state: ExperimentState, plateaus: Sequence[_Plateau]) -> Iterator[str]:
    """Label the largest gains with their hypotheses, leaving out any label that would overlap another."""
    jumps = {index: abs(plateaus[index].y - plateaus[index - 1].y) for index in range(1, len(plateaus))}
    largest = sorted(jumps, key=lambda index: -jumps[index])[:_MAX_LABELS]
    # Labels go on the better side of the line, where there are no other marks.
    offset = -10 if state.rules.goal > 0 else 18
    used_heights: list[float] = []
    for index in largest:
        plateau = plateaus[index]
        y = plateau.y + offset
        if all(abs(y - other) > _LABEL_HEIGHT for other in used_heights):
            used_heights.append(y)
            yield _draw_label(plateau, y, _bests(state)[index].hypothesis)


def _draw_label(plateau: _Plateau, y: float, hypothesis: str) -> str:
    room_left = plateau.start - _LEFT
    room_right = plateau.end - plateau.start
    letters = int(max(room_left, room_right) / _LETTER_WIDTH)
    text = words.shorten(hypothesis.rstrip("."), min(letters, _LONGEST_LABEL) or 1)
    anchor = "end"
    if room_right >= min(room_left, len(text) * _LETTER_WIDTH):
        anchor = "start"
    return _text(plateau.start, y, text, anchor, size=11, colour=_GREEN)


def _draw_legend(left: int) -> Iterator[str]:
    yield _text(left, _LEGEND_Y, "● kept", colour=_GREEN)
    yield _text(left + 64, _LEGEND_Y, "● not kept", colour=_GREY)
    yield _text(left + 160, _LEGEND_Y, "× crashed or refused", colour=_RED)


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12, colour: str = _TEXT_COLOUR) -> str:
    return f'<text x="{x}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
