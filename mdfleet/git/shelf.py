"""A folder that keeps what no commit holds of a task, while the task's worktree is deleted."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from mdfleet.git.admin_folder import PRIVATE
from mdfleet.system import files


class Shelf:
    """Holds ignored files and folders under numbers, which `paths.json` maps to paths, and the private git folder."""

    def __init__(self, worktree: Path) -> None:
        self.folder = worktree.parent / "shelves" / worktree.name
        self._worktree = worktree
        self._paths_file = self.folder / "paths.json"

    def put(self, paths: Sequence[str], admin: Path) -> None:
        """The shelf must be empty."""
        self.folder.mkdir(parents=True)
        numbered = {str(number): path for number, path in enumerate(paths)}
        if numbered:
            files.atomic_write(self._paths_file, json.dumps(numbered))
        for number, path in numbered.items():
            os.rename(self._worktree / path, self.folder / number)
        _move(admin / PRIVATE, self.folder / PRIVATE)

    def put_back(self, admin: Path) -> None:
        for number, path in files.read_json(self._paths_file).items():
            _move(self.folder / number, self._worktree / path)
        _move(self.folder / PRIVATE, admin / PRIVATE)
        files.remove(self.folder)


def _move(source: Path, destination: Path) -> None:
    if os.path.lexists(source):
        files.remove(destination)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, destination)  # The repository may be on another disk.
