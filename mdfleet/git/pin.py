"""Keeping commits whole until they land, although `git gc --prune=now` deletes at once what no ref leads to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mdfleet.git.repository import Repository
from mdfleet.system import files


class Pin:
    """A ref that leads to the commits which one merge queue is checking. No task's ref begins with `@`."""

    def __init__(self, repo: Repository, owner: str) -> None:
        self._repo = repo
        self._ref = f"refs/mdfleet/@landing/{files.digest(owner.encode(errors='replace'))[:8]}"

    @contextlib.contextmanager
    def holding(self, commit: str) -> Iterator[None]:
        self._repo.set_ref(self._ref, commit)
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        self._repo.delete_ref(self._ref)
