"""What the user has in their checkout that landing would overwrite."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from mdfleet.git import phantoms
from mdfleet.git.command import Git
from mdfleet.git.paths import parent_folders
from mdfleet.git.status import GitStatus


@dataclass(frozen=True)
class Obstacle:
    path: str  # A folder's path ends in a slash.
    # It is ignored, and is a folder where the work has a file, or the reverse. The user is not going to commit it.
    is_permanent: bool = False


class Obstacles:
    """The uncommitted changes and ignored files of a checkout, as they were when it was read."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        status = GitStatus.of(Git(checkout), submodules=False)
        self._edited = set(status.edited)
        self._ignored = set(status.ignored)
        self._dirty = {*status.entries, *status.ignored}

    def at(self, path: str) -> Obstacle | None:
        """Return what is in the way of changing the file at `path`."""
        if path in self._edited and phantoms.find(Git(self._checkout), "HEAD", [path]):
            return None
        if path in self._dirty:
            return Obstacle(path)
        other_kind = other_kind_at(self._checkout, path)
        if other_kind:
            return self._clash(other_kind)
        if _is_within(self._dirty, path) and os.path.lexists(self._checkout / path):
            return Obstacle(path)
        return None

    def _clash(self, path: str) -> Obstacle | None:
        """Git replaces a file by a folder, or the reverse, only if all that it replaces is tracked and unchanged."""
        if _is_within(self._ignored, path):
            return Obstacle(path, is_permanent=True)
        if _is_within(self._dirty, path):
            return Obstacle(path)
        inside = [other for other in self._dirty if path.endswith("/") and other.startswith(path)]
        if inside:
            return Obstacle(min(inside))
        return None


def other_kind_at(checkout: Path, path: str) -> str | None:
    """Return the file or link that is where a folder of `path` should be, or else the folder that is at `path`."""
    for parent in sorted(parent_folders([path])):
        if os.path.lexists(checkout / parent) and not _is_folder(checkout / parent):
            return parent
    if _is_folder(checkout / path):
        return f"{path}/"
    return None


def is_vacant(checkout: Path, path: str) -> bool:
    """Whether a file can be created at `path` without removing anything."""
    return not os.path.lexists(checkout / path) and not other_kind_at(checkout, path)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_within(listed: set[str], path: str) -> bool:
    """Whether `path` is listed, or is in a listed folder."""
    return path in listed or any(f"{parent}/" in listed for parent in parent_folders([path]))
