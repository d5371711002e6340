"""A folder that keeps the ignored files of a task while its worktree is deleted. No commit holds those files."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

from mdfleet.system import files


class Shelf:
    """Each file or folder is kept under a number, and `paths.json` maps the numbers to paths in the worktree."""

    def __init__(self, worktree: Path) -> None:
        self.folder = worktree.parent / "shelves" / worktree.name
        self._worktree = worktree
        self._paths_file = self.folder / "paths.json"

    def put(self, paths: Sequence[str]) -> None:
        if not paths:
            return
        numbered = files.read_json(self._paths_file)  # A crash may have cut an earlier call short.
        added = {str(number): path for number, path in enumerate(paths, start=len(numbered))}
        self.folder.mkdir(parents=True, exist_ok=True)
        files.atomic_write(self._paths_file, json.dumps(numbered | added))
        for number, path in added.items():
            os.rename(self._worktree / path, self.folder / number)

    def put_back(self) -> None:
        for number, path in files.read_json(self._paths_file).items():
            if os.path.lexists(self.folder / number):
                destination = self._worktree / path
                files.remove(destination)
                destination.parent.mkdir(parents=True, exist_ok=True)
                os.rename(self.folder / number, destination)
        files.remove(self.folder)
