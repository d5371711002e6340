"""Finished work that is parked because its target is red, and when it is worth trying again.

It is parked so that it holds no paths: the task that mends the target may need them. This is only a cache, and
without it the work is tried again at once.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.system import files


@dataclass(frozen=True)
class Red:
    why: str
    tip: str
    conditions: str  # see the function of that name
    until: float  # the cause may have been outside the repository
    supervisor: int  # its process id; the next one looks for itself

    def stands(self, tip: str | None, settings: Settings, now: float) -> bool:
        unchanged = (tip, conditions(settings)) == (self.tip, self.conditions)
        return unchanged and now < self.until and _alive(self.supervisor)


def conditions(settings: Settings) -> str:
    """Stands for the settings that can decide whether a check passes."""
    what = (
        settings.check,
        settings.check_timeout,
        settings.setup,
        settings.copy,
        settings.link,
        settings.runner,
        settings.ray,
    )
    return files.digest(ascii(what).encode())


def read(layout: Layout) -> dict[str, Red]:
    """By the commit that was handed in."""
    return files.read_as(layout.cache / "red.json", dict[str, Red]) or {}


def remember(layout: Layout, work: str, red: Red, now: float) -> None:
    """The caller holds the board's lock."""
    kept = {other: known for other, known in read(layout).items() if known.until > now} | {work: red}
    files.write_cache(layout.cache / "red.json", {other: asdict(known) for other, known in kept.items()})


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
