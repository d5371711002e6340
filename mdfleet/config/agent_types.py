"""The kinds of agent program that have an adapter: those built in, and those that installed packages add."""

from __future__ import annotations

from functools import cache

BUILT_IN = ("claude", "codex", "gemini", "opencode", "agy")
ENTRY_POINTS = "mdfleet.agents"


def is_known(name: str) -> bool:
    return name in BUILT_IN or name in installed()


@cache
def installed() -> dict[str, str]:
    """Each added type's `module:class`. Looking is slow, so it is done only for a name that is not built in."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
