"""Maps the `effort` key to the levels that a program has."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.model.lenient_keys import EFFORT_CHOICES


def nearest(effort: str, levels: Sequence[str]) -> str:
    return min(levels, key=lambda level: abs(EFFORT_CHOICES.index(level) - EFFORT_CHOICES.index(effort)))
