"""A branch on which work lands, and the files that a fresh worktree of it would have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdfleet.config.settings import Settings
from mdfleet.git import copies
from mdfleet.git.pool import Pool
from mdfleet.git.repository import Repository
from mdfleet.model import globs


class TrackedFile(NamedTuple):
    mode: str
    blob: str

    @property
    def is_regular(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_symlink(self) -> bool:
        return self.mode == "120000"


@dataclass(frozen=True)
class TargetBranch:
    """One repository's target, with the settings that apply in that repository."""

    name: str
    tip: str
    pool: Pool
    settings: Settings

    @property
    def repo(self) -> Repository:
        return self.pool.repo

    @cached_property
    def tracked(self) -> dict[str, TrackedFile]:
        """The files at the tip, by path."""
        tracked = {}
        for line in self.repo.git.fields("ls-tree", "-r", "-z", self.tip):
            header, path = line.split("\t", 1)
            mode, _, blob = header.split()
            tracked[path] = TrackedFile(mode, blob)
        return tracked

    @cached_property
    def copied(self) -> list[str]:
        """The untracked files that the `copy` setting brings into a worktree."""
        named = copies.untracked_files_matching(self.repo, self.settings.copy)
        return [path for path in named if path not in self.tracked]

    def has_file_matching(self, pattern: str) -> bool:
        prefix = globs.root(pattern)
        return any(path.startswith(prefix) and globs.matches([pattern], path) for path in self.tracked)
