"""Looking up files on both sides of a piece of work. No lookup starts a git process or lists a whole tree."""

from __future__ import annotations

import posixpath

from mdfleet.errors import BadInput
from mdfleet.git.repository import Repository
from mdfleet.model import globs


class Work:
    """The difference between `base` and `commit`."""

    def __init__(self, repo: Repository, base: str, commit: str) -> None:
        self._repo = repo
        self._base = base
        self.changes = {change.path: change for change in repo.changes(base, commit)}

    def base_has(self, path: str) -> bool:
        """Whether the base has a file or a folder at the path."""
        return self._base_object(path) is not None

    def has_file(self, path: str) -> bool:
        """Whether the base has a file at the path, or the work adds one."""
        return self._blob(path) is not None

    def text(self, path: str) -> str:
        """Return a file as the base has it, or else as the work adds it. A missing or huge file is empty."""
        blob = self._blob(path)
        if not blob:
            return ""
        return self._repo.text(blob).replace("\r\n", "\n")

    def touched_under(self, path: str) -> list[str]:
        """List the changed files at the path, or in the folder at the path."""
        folder = f"{path}/"
        return [changed for changed in self.changes if changed == path or changed.startswith(folder)]

    def touched_matching(self, pattern: str) -> list[str]:
        try:
            return [path for path in self.changes if globs.matches([pattern], path)]
        except BadInput:  # The pattern has too many alternatives.
            return []

    def package_manifests(self) -> list[str]:
        """List the `package.json` files in the folders above the changed files."""
        folders = set()
        for path in self.changes:
            while "/" in path:
                path = posixpath.dirname(path)
                folders.add(path)
        paths = [f"{folder}/package.json" for folder in sorted(folders)]
        return [path for path in paths if self.has_file(path)]

    def _blob(self, path: str) -> str | None:
        change = self.changes.get(path)
        if change and change.is_blob and not change.old_blob:
            return change.blob
        found = self._base_object(path)
        if not found or self._repo.resolve(f"{found}^{{tree}}"):
            return None
        return found

    def _base_object(self, path: str) -> str | None:
        if path.startswith(("/", "..")) or "\0" in path:
            return None
        return self._repo.resolve(f"{self._base}:{path}")
