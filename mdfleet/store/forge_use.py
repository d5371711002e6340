"""Whether a queue uses a forge, and so keeps the forge's token from its tasks' processes.

A single task can ask for a pull request, and the token must then be kept from the agents of all tasks. So the first
such task leaves a mark. A queue that has never had one passes the variables on, since its checks may need them.
"""

from __future__ import annotations

from collections.abc import Iterable

from mdfleet.config.forge_settings import TOKEN_VARIABLES
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import Settings

_MARK = "uses-forge"


def remember(layout: Layout, tasks: Iterable[ResolvedSettings]) -> None:
    """Call this before any of the tasks is started."""
    if not (layout.private / _MARK).exists() and any(task.land == "pr" for task in tasks):
        (layout.make(layout.private) / _MARK).touch()


def is_used(layout: Layout, settings: Settings) -> bool:
    for level in _levels(settings):
        if level.land == "pr" or level.forge or level.forge_url or level.forge_token:
            return True
    return (layout.private / _MARK).exists()


def token_variables(layout: Layout, settings: Settings) -> set[str]:
    """Name the variables that may hold the token of a forge that the queue uses."""
    if not is_used(layout, settings):
        return set()
    named = {level.forge_token.removeprefix("$") for level in _levels(settings) if level.forge_token}
    return {*TOKEN_VARIABLES, *named}


def _levels(settings: Settings) -> list[Settings]:
    return [settings, *map(settings.for_repo, settings.repos)]
