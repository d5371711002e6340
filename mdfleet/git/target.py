"""Moving a branch that a person may have checked out, without disturbing them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.git import phantoms
from mdfleet.git.command import Git
from mdfleet.git.fast_forward import FastForward
from mdfleet.git.pool import Pool
from mdfleet.git.status import GitStatus
from mdfleet.git.worktree import drop_half_made
from mdfleet.system import files

_MIDWAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "git am",
}
_DETACHED = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}


class Held(MdfleetError):
    """The branch cannot move just now, because of what a person is doing."""


class Target:
    def __init__(self, pool: Pool, branch: str) -> None:
        self.repo = pool.repo
        self.branch = branch
        self._lock = pool.lock
        self._ref = f"refs/heads/{branch}"
        self._note = pool.folder / f"merging-{files.digest(branch.encode(errors='replace'))[:8]}.json"

    @property
    def _fast_forward(self) -> FastForward:
        return FastForward(self.repo, self.branch, self._note)

    def tip(self) -> str:
        return self.repo.tip(self.branch)

    def recover(self) -> None:
        """Clear up after a landing that was cut short, even if the branch had moved by then."""
        if not self._fast_forward.recover():
            raise Held("a landing was cut short, and another git is at work in the checkout", "It lands after that.")

    def checkout(self) -> Path | None:
        """Where the branch is checked out. Raises Held if a rebase or the like is under way on it."""
        self.recover()
        common = self.repo.common_dir
        for git_dir in [common, *(common / "worktrees" / name for name in files.names_in(common / "worktrees"))]:
            for marker, doing in _DETACHED.items():
                if files.read_text(git_dir / marker).strip() in (self._ref, self.branch):
                    raise Held(f"a {doing} of {self.branch} is under way", "It lands when that is over.")
        with self._lock:
            drop_half_made(self.repo, self._note.parent)
            listed = self.repo.git("worktree", "list", "--porcelain", "-z")
        for description in listed.split("\0\0"):
            fields = description.split("\0")
            path = Path(fields[0].removeprefix("worktree "))
            if f"branch {self._ref}" in fields and path.is_dir():
                git_dir = Path(Git(path)("rev-parse", "--absolute-git-dir"))
                for marker, doing in _MIDWAY.items():
                    if (git_dir / marker).exists():
                        raise Held(f"a {doing} is under way in {path}", "It lands when that is over.")
                return path
        return None

    def uncommitted(self) -> Callable[[str], bool]:
        """Tells whether the person has something of their own at a path."""
        if not (checkout := self.checkout()):
            return lambda _: False
        theirs, edited = _uncommitted(checkout)
        ignored_folders = tuple(path for path in theirs if path.endswith("/"))

        def is_theirs(path: str) -> bool:
            if path in edited:
                return not phantoms.among(Git(checkout), "HEAD", [path])
            return path in theirs or (path.startswith(ignored_folders) and os.path.lexists(checkout / path))

        return is_theirs

    def advance(self, old: str, new: str) -> bool:
        """Move from `old` to `new`, its descendant. False if the branch has moved meanwhile."""
        for patience in (0.05, 0.2, 0.5, 1.0, 0):
            checkout = self.checkout()
            if self.tip() != old:
                return False
            if checkout:
                complaint = self._fast_forward.run(checkout, old, new, *_uncommitted(checkout))
            else:
                complaint = self._update_ref(old, new)
            tip = self.tip()
            if tip == new or self.repo.is_ancestor(new, tip):
                return True
            if tip != old:
                return False
            if ".lock" not in complaint:
                break
            time.sleep(patience)  # an editor's git holds the index for a moment
        raise Held(f"git would not move {self.branch}: {words.one_line(complaint, 400)}")

    def _update_ref(self, old: str, new: str) -> str:
        return Git(self.repo.root).attempt("update-ref", "-m", "mdfleet: land", self._ref, new, old).err


def _uncommitted(checkout: Path) -> tuple[set[str], set[str]]:
    """All paths at which git sees something of the person's, and those of them where only the contents differ."""
    status = GitStatus.without_submodules(Git(checkout))
    return {*status.entries, *status.ignored}, set(status.edited)
