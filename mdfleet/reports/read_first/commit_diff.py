"""What a landed commit changed."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mdfleet.errors import MdfleetError
from mdfleet.git import commit_stats
from mdfleet.git.commit_stats import FileStat
from mdfleet.git.repository import Repository
from mdfleet.git.trees import TreeEntry
from mdfleet.model.record import LandedCommit

logger = logging.getLogger(__name__)

SHORT_ID = 10  # The audit trail of an old queue has only this many digits of a commit's id.


@dataclass(frozen=True)
class CommitDiff:
    repo: Repository
    files: Sequence[FileStat]

    def text(self, entry: TreeEntry) -> str:
        """The text of one side of a change. It is empty if that is no file, or is too large to scan."""
        if not entry.is_file:
            return ""
        return self.repo.text(entry.blob)


def read_diffs(landings: Iterable[LandedCommit]) -> dict[str, CommitDiff]:
    """Map the short id of each commit to its diff. A commit that is gone, or whose repository is, is left out."""
    commits_by_root = defaultdict(list)
    bases = {}
    for landed in landings:
        if landed.base:
            bases[landed.commit] = landed.base
        if landed.repo:
            commits_by_root[landed.repo].append(landed.commit)

    diffs = {}
    for root, commits in commits_by_root.items():
        repo = Repository(root)
        try:
            stats = commit_stats.read(repo.git, commits, bases)
        except MdfleetError as error:
            logger.debug("the commits that landed in %s cannot be read: %s", root, error)
            continue
        for commit, files in stats.items():
            diffs[commit[:SHORT_ID]] = CommitDiff(repo, files)
    return diffs
