"""The types of agent program that have an adapter, either built in or added by an installed package."""

from __future__ import annotations

from functools import cache

BUILT_IN = ("claude", "codex", "gemini", "opencode", "agy")
ENTRY_POINTS = "mdfleet.agents"


def is_known(name: str) -> bool:
    return name in BUILT_IN or name in installed()


@cache
def installed() -> dict[str, str]:
    """Map each added type to its `module:class`. The search is slow, so it is made only for a name not built in."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
