"""A branch on which work lands, and the files that a fresh worktree of it would have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mdfleet.config.layout import home
from mdfleet.config.settings import Settings
from mdfleet.git import copies
from mdfleet.git.pool import Pool
from mdfleet.git.repository import Repository
from mdfleet.model import globs
from mdfleet.sandbox import ignored_folders, secrets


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
    queue: Path | None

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

    @cached_property
    def shown_folders(self) -> list[str]:
        """The ignored folders of the checkout that a sandbox shows to agents."""
        if self.settings.sandbox is not True:
            return []
        never = [*self._own_folders, *(path for path in self.hidden if not self.repo.root.is_relative_to(path))]
        folders = ignored_folders.find(self.repo, self.settings.link, never)
        linked = [path for path in self.settings.link if (self.repo.root / path).is_dir()]
        return sorted({*folders, *linked})

    @cached_property
    def not_shown(self) -> list[str]:
        """The ignored files and folders of the checkout that a sandbox leaves out."""
        paths = [*ignored_folders.files_outside(self.repo), *ignored_folders.unwanted(self.repo, self._own_folders)]
        provided = tuple(f"{path}/" for path in [*self.copied, *self.settings.link])
        return [path for path in sorted(paths) if not f"{path}/".startswith(provided)]

    @cached_property
    def hidden(self) -> list[Path]:
        """What `hide` keeps from a sandbox."""
        if self.settings.sandbox is not True:
            return []
        return secrets.named_paths(self.settings.hide, self.repo.root)

    @property
    def _own_folders(self) -> list[Path]:
        folders = filter(None, [self.queue, home()])
        return [folder for folder in folders if not self.repo.root.is_relative_to(folder)]

    def has_file_matching(self, pattern: str) -> bool:
        prefix = globs.root(pattern)
        return any(path.startswith(prefix) and globs.matches([pattern], path) for path in self.tracked)
