"""Finished work that is parked because its target is red, which means that the target fails its own check.

The work is parked so that it holds no paths, since the task that fixes the target may need them. `red.json` is only a
cache: without it, the work is tried again at once.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.system import files


@dataclass(frozen=True)
class TargetFailure:
    """The circumstances in which a check failed. The field names are a stored format."""

    why: str
    tip: str  # the target's commit
    settings_digest: str
    until: float  # when to try again anyway, since the cause may have been outside the repository
    supervisor: int  # the supervisor's process id; the next supervisor runs the check again

    def still_applies(self, tip: str | None, settings: Settings, now: float) -> bool:
        """Whether nothing has changed that would make another try worthwhile."""
        unchanged = tip == self.tip and settings_digest(settings) == self.settings_digest
        return unchanged and now < self.until and _is_alive(self.supervisor)


def settings_digest(settings: Settings) -> str:
    """A digest of the settings that can decide whether a check passes."""
    relevant = (
        settings.check,
        settings.check_timeout,
        settings.setup,
        settings.copy,
        settings.link,
        settings.runner,
        settings.ray,
    )
    return files.digest(ascii(relevant).encode())


def read(layout: Layout) -> dict[str, TargetFailure]:
    """The failures, by the commit of the work that is parked."""
    return files.read_typed_json(layout.cache / "red.json", dict[str, TargetFailure]) or {}


def remember(layout: Layout, work: str, red: TargetFailure, now: float) -> None:
    """Add a failure and drop the expired ones. The caller holds the board's lock."""
    stored = {commit: asdict(other) for commit, other in read(layout).items() if other.until > now}
    stored[work] = asdict(red)
    files.write_cache(layout.cache / "red.json", stored)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
