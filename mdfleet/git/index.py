"""Temporary indexes, and a worktree's own index, which an agent may have deleted, damaged or told to skip files."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from mdfleet.git import config_overrides
from mdfleet.git.command import NO_HOOKS, Git, nul_separated, split_nul
from mdfleet.git.trees import TreeEntry
from mdfleet.system import files

TEMPORARY_PREFIX = "index.mdfleet-"
SPARSE_PATTERNS = "info/sparse-checkout"
# `ls-files -v` gives these tags to tracked and unmerged files that are neither assume-unchanged nor skip-worktree.
_UNFLAGGED_TAGS = ("H", "M")


class IndexHealth(Enum):
    """Whether git sees every change through an index."""

    GOOD = auto()
    SKIPS_FILES = auto()
    LOST = auto()  # The index is missing or unreadable.


class GitIndex:
    """The index in a worktree's administrative folder."""

    def __init__(self, admin: Path) -> None:
        self.admin = admin
        self.file = admin / "index"
        self._good_signature: files.Signature | None = None

    def mark_good(self) -> None:
        """Call this after mdfleet's own checkout. Until the index is written again, `health` need not run git."""
        self._good_signature = files.signature(self.file)

    def health(self, git: Git) -> IndexHealth:
        signature = files.signature(self.file)
        if signature is None:
            return IndexHealth.LOST
        if signature == self._good_signature:
            return IndexHealth.GOOD
        listing = git.maybe("ls-files", "-z", "-v")
        if listing is None:
            return IndexHealth.LOST
        if not all(entry.startswith(_UNFLAGGED_TAGS) for entry in split_nul(listing)):
            return IndexHealth.SKIPS_FILES
        self._good_signature = signature
        return IndexHealth.GOOD

    def repair(self, git: Git) -> None:
        """Replace a lost index, so that the agent's git works again."""
        if self.health(git) is IndexHealth.LOST:
            files.remove(self.file)
            _read_head(git)

    @contextlib.contextmanager
    def reliable(self, git: Git) -> Iterator[Git]:
        """Yield a git whose index shows every change. The worktree's own index is not modified."""
        health = self.health(git)
        if health is IndexHealth.GOOD:
            yield git
        elif health is IndexHealth.LOST:
            with self._temporary_file() as path:
                temporary = replace(git, index=path)
                _read_head(temporary)
                yield temporary
        else:
            with self.copy(git) as temporary:
                self._clear_skip_flags(temporary)
                yield temporary

    @contextlib.contextmanager
    def copy(self, git: Git) -> Iterator[Git]:
        """Yield a git with a temporary copy of the index that `git` uses."""
        with self._temporary_file() as path:
            # The copy keeps the modification time, from which git works out which files it must read again.
            shutil.copy2(git.index or self.file, path)
            yield replace(git, index=path)

    @contextlib.contextmanager
    def _temporary_file(self) -> Iterator[Path]:
        path = self.admin / f"{TEMPORARY_PREFIX}{os.urandom(4).hex()}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def _clear_skip_flags(self, git: Git) -> None:
        """Add again each entry that is marked assume-unchanged or skip-worktree, so that git reads its file."""
        is_sparse = (self.admin / SPARSE_PATTERNS).exists()
        flagged = []
        for line in git.fields("ls-files", "-z", "-v", "--stage"):
            tag, _, entry = line.partition(" ")
            path = entry.partition("\t")[2]
            # A file that the agent's own sparse checkout omits was not deleted.
            is_omitted = is_sparse and tag in "Ss" and not os.path.lexists(git.folder / path)
            if tag not in _UNFLAGGED_TAGS and not is_omitted:
                flagged.append(entry)
        git("update-index", "-z", "--index-info", stdin=nul_separated(flagged))


def set_entries(git: Git, entries: Iterable[TreeEntry]) -> None:
    """Put entries in the index. A deleted entry removes its path."""
    lines = [f"{entry.mode} {entry.blob}\t{entry.path}" for entry in entries]
    git("update-index", "-z", "--index-info", stdin=nul_separated(lines))


@contextlib.contextmanager
def of_commit(git: Git, commit: str) -> Iterator[Git]:
    """Yield a git whose index is a temporary one that holds a commit or a tree."""
    with tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        git = Git(git.folder, (*NO_HOOKS, *git.options, *config_overrides.ACCURATE), Path(scratch, "index"))
        git("read-tree", commit)
        yield git


def differing_files(git: Git, *options: str) -> list[str]:
    """List the files that differ from an index that `of_commit` made. `options` are passed to `git diff-files`."""
    git.attempt("update-index", "-q", "--refresh")
    return git.fields("diff-files", "-z", "--name-only", *options)


def replace_entries(git: Git, tree: str, entries: Iterable[TreeEntry]) -> str:
    """Write a copy of `tree` with these entries, which are applied in order."""
    with of_commit(git, tree) as git:
        set_entries(git, entries)
        return git("write-tree", "--missing-ok")  # A partial clone need not fetch the other files.


def replace_files(git: Git, tree: str, contents: Mapping[str, bytes]) -> str:
    """Write a copy of `tree` in which the files in `contents` have new contents and their old modes."""
    with of_commit(git, tree) as git, tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        modes = {}
        for line in git.fields("ls-files", "-z", "--format=%(objectmode) %(path)"):
            mode, _, path = line.partition(" ")
            modes[path] = mode

        sources = ""
        for number, data in enumerate(contents.values()):
            source = Path(scratch, str(number))
            source.write_bytes(data)
            sources += f"{source}\n"
        blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=sources).split()

        set_entries(git, [TreeEntry(path, modes[path], blob) for path, blob in zip(contents, blobs, strict=True)])
        return git("write-tree", "--missing-ok")  # A partial clone need not fetch the other files.


def _read_head(git: Git) -> None:
    if git.maybe("read-tree", "HEAD") is None:  # The branch has no commits.
        git("read-tree", "--empty")
