"""A worktree's index, which an agent's git may have lost, damaged, or told to overlook files."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from mdfleet.git.command import Git, nul_separated
from mdfleet.git.trees import Change
from mdfleet.system import files

SPARE = "index.mdfleet-"  # begins the name of each copy of the index
SPARSE_PATTERNS = "info/sparse-checkout"
_PLAIN_TAGS = ("H", "M")  # in `ls-files -v`: tracked or unmerged, with neither assume-unchanged nor skip-worktree


class Health(Enum):
    SOUND = auto()
    OVERLOOKS_FILES = auto()
    LOST = auto()  # missing or unreadable


class GitIndex:
    """`admin` is the worktree's administrative folder."""

    def __init__(self, admin: Path) -> None:
        self.admin = admin
        self.file = admin / "index"
        self._sound: files.Signature | None = None  # the file's signature when it was last known to be sound

    def vouch(self) -> None:
        """Call after mdfleet's own checkout. While nobody writes the index, no git is needed to judge it."""
        self._sound = files.signature(self.file)

    def health(self, git: Git) -> Health:
        signature = files.signature(self.file)
        if signature is None:
            return Health.LOST
        if signature == self._sound:
            return Health.SOUND
        listed = git.maybe("ls-files", "-z", "-v")
        if listed is None:
            return Health.LOST
        if not all(entry.startswith(_PLAIN_TAGS) for entry in listed.split("\0")[:-1]):
            return Health.OVERLOOKS_FILES
        self._sound = signature
        return Health.SOUND

    def repair(self, git: Git) -> None:
        """Replace a lost index, so that the agent's git works again."""
        if self.health(git) is Health.LOST:
            files.remove(self.file)
            _read_head(git)

    @contextlib.contextmanager
    def trusted(self, git: Git) -> Iterator[Git]:
        """Git with an index through which it sees every change. The worktree's own index is left as it is."""
        health = self.health(git)
        if health is Health.SOUND:
            yield git
        elif health is Health.LOST:
            with self.empty(git) as spare:
                _read_head(spare)
                yield spare
        else:
            with self.copy(git) as spare:
                self._clear_flags(spare)
                yield spare

    @contextlib.contextmanager
    def empty(self, git: Git) -> Iterator[Git]:
        """Git with a new index of its own."""
        spare = self.admin / f"{SPARE}{os.urandom(4).hex()}"
        try:
            yield replace(git, index=spare)
        finally:
            spare.unlink(missing_ok=True)

    @contextlib.contextmanager
    def copy(self, git: Git) -> Iterator[Git]:
        """Git with a copy of the index that `git` uses."""
        with self.empty(git) as spare:
            assert spare.index
            shutil.copy2(git.index or self.file, spare.index)  # by its time, git knows which entries to doubt
            yield spare

    def _clear_flags(self, git: Git) -> None:
        """Enter anew each file that is marked assume-unchanged or skip-worktree, so that git reads it."""
        sparse = (self.admin / SPARSE_PATTERNS).exists()
        flagged = []
        for line in git.fields("ls-files", "-z", "-v", "--stage"):
            tag, _, entry = line.partition(" ")
            path = entry.partition("\t")[2]
            # What the agent's own sparse checkout leaves out was not deleted.
            left_out = sparse and tag in "Ss" and not os.path.lexists(git.folder / path)
            if tag not in _PLAIN_TAGS and not left_out:
                flagged.append(entry)
        git("update-index", "-z", "--index-info", stdin=nul_separated(flagged))


def enter(git: Git, entries: Iterable[Change]) -> None:
    """Put these modes and blobs in the index. A mode of all zeros removes the path."""
    lines = (f"{entry.mode} {entry.blob}\t{entry.path}" for entry in entries)
    git("update-index", "-z", "--index-info", stdin=nul_separated(lines))


def _read_head(git: Git) -> None:
    if git.maybe("read-tree", "HEAD") is None:  # a branch without commits
        git("read-tree", "--empty")
