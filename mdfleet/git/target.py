"""Moving the target branch, which the user may have checked out, without disturbing the user's work.

A target on a remote is moved by a push, and has nothing to do with any checkout.
"""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.git import admin_folder
from mdfleet.git.command import Git, git_dir_of
from mdfleet.git.fast_forward import USER_IS_IN_THE_WAY, FastForward
from mdfleet.git.obstacles import Obstacle, Obstacles
from mdfleet.git.pool import Pool
from mdfleet.git.refusals import Refusals
from mdfleet.git.remote import RemoteUnavailable
from mdfleet.system import files

# Each of these files exists in a checkout's git folder while the operation is in progress.
_OPERATION_MARKERS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "git am",
}
# These operations detach HEAD. Each file names the branch that the operation will return to.
_DETACHED_OPERATION_MARKERS = {
    "rebase-merge/head-name": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
# An editor's git often holds the index lock for a moment. These are the seconds to wait after each try.
_LOCK_RETRY_DELAYS = (0.05, 0.2, 0.5, 1.0, 0)
_MAX_TIP_AGE = 5.0  # While work waits to land, a remote target is fetched this often, in seconds.
_LOCK_IS_TAKEN = re.compile(r"\.lock'?: File exists|cannot lock references")


class TargetBusy(MdfleetError):
    """The branch cannot move at the moment, because the user is in the way, or its remote refuses."""


class Target:
    """The branch that work lands on."""

    def __init__(self, pool: Pool, branch: str) -> None:
        self.repo = pool.repo
        self.branch = branch
        self.refusals = Refusals()
        self._pool = pool
        self._ref = f"refs/heads/{branch}"
        self._fast_forward = FastForward(self.repo, branch, pool.folder)

    def other(self, branch: str) -> Target:
        """Another branch of the same repository, to be moved with the same care."""
        return Target(self._pool, branch)

    def tip(self) -> str:
        return self.repo.tip(self.branch)

    def refresh(self) -> None:
        """Bring a remote's `tip` up to date, to within a few seconds. Raise if that cannot be done."""
        remote = self.repo.remote_target(self.branch)
        if remote is None:
            return
        try:
            remote.refresh(_MAX_TIP_AGE)
        except RemoteUnavailable:
            with self._pool.lock:  # A worktree that a crash left half made would fail every fetch.
                admin_folder.remove_half_registered(self.repo, self._pool.folder)
            raise

    def merge_command(self) -> str:
        """The command with which a person merges the target into their work."""
        remote = self.repo.remote_target(self.branch)
        if remote:
            return shlex.join(["git", "pull", "--no-rebase", remote.branch.remote, remote.branch.branch])
        return f"git merge {self.branch}"

    def recover(self) -> None:
        """Clean up after a landing that was interrupted, even if the branch had already moved."""
        if not self._fast_forward.recover():
            raise TargetBusy(
                "a landing was cut short, and another git is at work in the checkout", "It lands after that."
            )

    def abandon_recovery(self) -> None:
        """Leave the checkout as an interrupted landing left it. Its changes then count as the user's."""
        self._fast_forward.abandon_recovery()

    def checkout(self) -> Path | None:
        """Return where the branch is checked out. Raise TargetBusy during a rebase or a merge on it."""
        if self.repo.remote_target(self.branch):
            return None
        self.recover()
        self._require_no_detached_operation()
        with self._pool.lock:
            admin_folder.remove_half_registered(self.repo, self._pool.folder)
            listing = self.repo.git("worktree", "list", "--porcelain", "-z")
        for position, description in enumerate(listing.split("\0\0")):
            fields = description.split("\0")
            path = Path(fields[0].removeprefix("worktree "))
            is_main_worktree = position == 0
            if is_main_worktree and self._is_bare:
                continue
            if is_main_worktree and git_dir_of(self.repo.root) == path:  # Git lists a separate git folder in its place.
                path = self.repo.root
            if f"branch {self._ref}" in fields and path.is_dir():
                git_dir = self.repo.common_dir if is_main_worktree else git_dir_of(path)
                if admin_folder.is_private(git_dir):  # A task has its own copy of the branch checked out.
                    continue
                _require_no_operation(path, git_dir)
                return path
        return None

    def uncommitted(self) -> Callable[[str], Obstacle | None]:
        """Return a function that finds the user's uncommitted change or ignored file that is in the way of a path."""
        checkout = self.checkout()
        if not checkout:
            return lambda _: None
        return Obstacles(checkout).at

    def advance(self, old: str, new: str) -> bool:
        """Move the branch from `old` to its descendant `new`. Return False if the branch has moved meanwhile.

        Raise TargetBusy if the user is in the way, and GitError if git fails for any other reason.
        A remote may also raise RemoteUnavailable or PushRefused.
        """
        remote = self.repo.remote_target(self.branch)
        if remote:
            return remote.advance(old, new)
        for delay in _LOCK_RETRY_DELAYS:
            checkout = self.checkout()
            if self.tip() != old:
                return False
            if checkout:
                stderr = self._fast_forward.run(checkout, old, new)
            else:
                stderr = Git(self.repo.root).attempt("update-ref", "-m", "mdfleet: land", self._ref, new, old).err
            tip = self.tip()
            if tip == new or self.repo.is_ancestor(new, tip):
                return True
            if tip != old:
                return False
            if USER_IS_IN_THE_WAY.search(stderr):
                break
            if not _LOCK_IS_TAKEN.search(stderr):
                raise self.repo.git.error_for(["merge", "--ff-only", new], 1, stderr)
            time.sleep(delay)
        raise TargetBusy(f"git would not move {self.branch}: {words.one_line(stderr, 400)}")

    @cached_property
    def _is_bare(self) -> bool:
        """Once a worktree has its own config, as a sparse one does, older git lists a bare repository as a checkout."""
        main_git = Git(self.repo.root, (f"--git-dir={self.repo.common_dir}",))
        return main_git.maybe("config", "--type=bool", "core.bare") == "true"

    def _require_no_detached_operation(self) -> None:
        common_dir = self.repo.common_dir
        for git_dir in [common_dir, *admin_folder.list_all(common_dir)]:
            if admin_folder.is_private(git_dir):
                continue
            for marker, operation in _DETACHED_OPERATION_MARKERS.items():
                if files.read_text(f"{git_dir}/{marker}").strip() in (self._ref, self.branch):
                    raise TargetBusy(f"a {operation} of {self.branch} is under way", "It lands when that is over.")


def _require_no_operation(checkout: Path, git_dir: Path) -> None:
    for marker, operation in _OPERATION_MARKERS.items():
        if (git_dir / marker).exists():
            raise TargetBusy(f"a {operation} is under way in {checkout}", "It lands when that is over.")
