"""The difference between two commits: as a patch, as a list of files, or as the hunks of some of those files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from mdfleet.git import commit_stats
from mdfleet.git.commit_stats import FileStat
from mdfleet.git.repository import Repository

# Git puts a mark before each line of a file, so no content can be taken for these headers.
_FILE_HEADER = re.compile(r"^(?=diff --git )", re.M)
_HUNK_HEADER = re.compile(r"^(?=@@ )", re.M)


@dataclass(frozen=True)
class Diff:
    """`old` and `new` name commits or trees by their ids, so that a diff never changes."""

    repo: Repository
    old: str
    new: str

    @classmethod
    def of_commit(cls, repo: Repository, commit: str) -> Diff:
        return cls(repo, f"{commit}^", commit)

    def patch(self) -> str:
        return self.repo.diff(self.old, self.new)

    def files(self) -> list[FileStat]:
        return _files(self)

    def hunks(self, files: Sequence[FileStat]) -> dict[str, list[str]]:
        """Map the path of each of these files to its hunks. A binary file has none, and nor has a plain rename."""
        if not files:
            return {}
        paths = {path for file in files for path in (file.change.old.path, file.change.path)}
        command = ("--literal-pathspecs", "diff-tree", "-r", "-M", "-z", "--raw", "--patch")
        listing, _, patch = self.repo.git(*command, self.old, self.new, "--", *sorted(paths)).partition("\0\0")
        changes = commit_stats.parse_raw(f"{listing}\0")

        # A file that becomes a link has two patches, with the same first line.
        by_file = groupby(_FILE_HEADER.split(patch)[1:], key=lambda text: text.partition("\n")[0])
        hunks = {}
        for change, (_, patches) in zip(changes, by_file, strict=True):
            hunks[change.path] = [hunk for text in patches for hunk in _HUNK_HEADER.split(text)[1:]]
        return hunks


@lru_cache(maxsize=64)  # The dashboard asks again every few seconds.
def _files(diff: Diff) -> list[FileStat]:
    return commit_stats.between(diff.repo.git, diff.old, diff.new)
