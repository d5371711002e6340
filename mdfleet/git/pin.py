"""Keeping commits whole until they land, although `git gc --prune=now` deletes at once what no ref leads to."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from mdfleet.git.command import GitError
from mdfleet.git.repository import Repository
from mdfleet.system import files

# Git has many ways to say that an object is not there.
_MISSING_OBJECT = re.compile(
    r"(?i)missing \w+ object|bad (\w+ )?(object|revision)|invalid object|not a valid (\S+ )?object|not a tree"
    r"|(could not|unable to) (read|parse) (tree|commit|object|blob|sha1|[0-9a-f]{40})|non-?existent object"
    r"|not something we can merge|The repository has no"
)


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

    def secure(self, base: str, commit: str) -> None:
        """Raise GitError unless a pinned commit has all the objects that it adds to `base`, and will keep them."""
        # A gc that began before the commit was pinned may yet delete them. It spares a pack that is newer than itself.
        if (self._repo.common_dir / "gc.pid").exists():
            pack = self._repo.common_dir / "objects/pack/pack"
            self._repo.git("pack-objects", "--quiet", "--revs", "--non-empty", str(pack), stdin=f"{commit}\n^{base}\n")
        _require_whole(self._repo, base, commit)


def is_damaged(repo: Repository, work: str) -> bool:
    """Whether a piece of work is known to have lost some of its objects."""
    try:
        _require_whole(repo, f"{work}^", work)
    except GitError as error:
        return is_about_missing_object(error)
    return False


def is_about_missing_object(error: BaseException) -> bool:
    return isinstance(error, GitError) and bool(_MISSING_OBJECT.search(error.output))


def _require_whole(repo: Repository, base: str, commit: str) -> None:
    """This starts a new git, because a running one still sees the objects in packs that have been deleted."""
    repo.git("rev-list", "--quiet", "--objects", commit, f"^{base}", "--")
