"""Keeping commits whole until they land, although `git gc --prune=now` deletes at once what no ref leads to."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.git.repository import Repository
from mdfleet.system import files


class Pin:
    """A ref that leads to the commits which one merge queue is checking. No task's ref begins with `@`."""

    def __init__(self, repo: Repository, owner: str) -> None:
        self._repo = repo
        self._ref = f"refs/mdfleet/@landing/{files.digest(owner.encode(errors='replace'))[:8]}"

    def hold(self, commits: Sequence[str]) -> None:
        """Keep these commits, in place of those that were kept before."""
        top = commits[0]
        if len(set(commits)) > 1:
            top = self._repo.scratch_commit(f"{top}^{{tree}}", commits, "Commits that are being checked")
        self._repo.set_ref(self._ref, top)

    def release(self) -> None:
        self._repo.delete_ref(self._ref)
