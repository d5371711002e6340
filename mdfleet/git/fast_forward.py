"""Fast-forwarding the user's checkout, and rolling back if git dies halfway. mdfleet changes nothing else there.

Moving only the ref would not do, because the user's next `git commit -a` would undo the landed work.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.errors import ProcessKilled
from mdfleet.git import phantoms, rollback
from mdfleet.git.command import NO_HOOKS, READER_MARK, Git, GitResult, nul_separated
from mdfleet.git.repository import Repository
from mdfleet.git.status import GitStatus
from mdfleet.git.watchdog import GitHung
from mdfleet.system import files

_MAX_MERGE_SECONDS = 600.0  # A lock that was made this long after a merge began belongs to some other git.
# With these words git declines to start a merge, because of something that the user has in the checkout.
USER_IS_IN_THE_WAY = re.compile(
    r"would be (overwritten|removed)|would lose untracked|not uptodate|you have unmerged|not concluded your merge"
)


@dataclass(frozen=True)
class _MergeIntent:
    """What is needed to roll a merge back. The field names are the keys of the stored file."""

    checkout: str
    old: str
    new: str
    theirs: list[str]  # The user had uncommitted changes at these paths.
    at: float


class FastForward:
    """Fast-forwards a branch that is checked out. An intent file in `folder` exists while a merge may be half done."""

    def __init__(self, repo: Repository, branch: str, folder: Path) -> None:
        self._repo = repo
        self._branch = branch
        self._intent_file = folder / f"merging-{files.digest(branch.encode(errors='replace'))[:8]}.json"

    @property
    def _ref_lock(self) -> Path:
        return self._repo.common_dir / f"refs/heads/{self._branch}.lock"

    def run(self, checkout: Path, old: str, new: str) -> str:
        """Try to move the checkout from `old` to `new`. Return git's error output."""
        git = Git(checkout, ("-c", "maintenance.auto=false"))
        status = GitStatus.of(git, submodules=False)
        # Git changes the files before the ref. If the ref is locked, the files would look like the user's changes.
        if self._ref_lock.exists():
            return f"{self._ref_lock}: File exists. If no git is running, delete it."
        blocking = self._blocking_phantoms(git, status, old, new)
        users_paths = {*status.entries, *status.ignored} - blocking
        intent = _MergeIntent(str(checkout), old, new, sorted(users_paths), time.time())
        files.atomic_write(self._intent_file, json.dumps(vars(intent)))

        # Git will not overwrite a file that it considers modified, but it does replace a missing file.
        for path in blocking:
            (checkout / path).unlink(missing_ok=True)
        result = self._merge(git, new)
        if result.code < 0:
            self.recover()
            return f"git was killed by signal {-result.code}"
        if result.code:
            refused_to_start = USER_IS_IN_THE_WAY.search(result.err) or "index.lock': File exists" in result.err
            if not refused_to_start:
                self._roll_back(intent)
            _restore_missing(git, blocking)
        self._intent_file.unlink(missing_ok=True)
        return result.err

    def recover(self) -> bool:
        """Undo what a killed merge did. Return False if that must wait, because a running git may own the locks."""
        stored = files.read_json(self._intent_file)
        if not stored:
            return True
        intent = _MergeIntent(**stored)
        if Path(intent.checkout, ".git").exists():
            if not self._remove_stale_locks(intent):
                return False
            self._roll_back(intent)
        self._intent_file.unlink(missing_ok=True)
        return True

    def abandon_recovery(self) -> None:
        self._intent_file.unlink(missing_ok=True)

    def _blocking_phantoms(self, git: Git, status: GitStatus, old: str, new: str) -> set[str]:
        """Return the files that the merge must overwrite, and that git wrongly considers modified."""
        if not status.edited:
            return set()
        changed = {change.path for change in self._repo.changes(old, new)}
        return phantoms.find(git, old, changed.intersection(status.edited))

    def _merge(self, git: Git, new: str) -> GitResult:
        config = ("-c", f"branch.{self._branch}.mergeOptions=")
        options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
        # Once the branch has moved, git only waits for the `post-merge` hook.
        git = replace(git, is_done=lambda: self._repo.resolve(f"refs/heads/{self._branch}") == new)
        try:
            return git.attempt(*config, "merge", *options, new, env={"GIT_REFLOG_ACTION": "mdfleet: land"})
        except (ProcessKilled, GitHung):
            self.recover()  # The rollback cannot wait, or the user's next commit could include half of the work.
            raise

    def _remove_stale_locks(self, intent: _MergeIntent) -> bool:
        """Remove the locks that the killed merge left. Return False if a running git may own them."""
        checkout = Path(intent.checkout)
        git_dir = Path(Git(checkout)("rev-parse", "--absolute-git-dir"))
        signatures = {}
        for lock in (self._ref_lock, git_dir / "index.lock", git_dir / "HEAD.lock", git_dir / "ORIG_HEAD.lock"):
            signature = files.signature(lock)
            if signature:
                signatures[lock] = signature
        if signatures and _other_git_is_running(checkout):
            return False
        for lock, signature in signatures.items():
            _, _, modified_ns, _ = signature
            seconds_into_merge = modified_ns / 1e9 - intent.at
            if -1 < seconds_into_merge < _MAX_MERGE_SECONDS and files.signature(lock) == signature:
                lock.unlink()
        return True

    def _roll_back(self, intent: _MergeIntent) -> None:
        """Put back the files that the merge changed, except any that the user has changed or committed since."""
        git = Git(Path(intent.checkout), NO_HOOKS)
        head = git.maybe("rev-parse", "--quiet", "--verify", "HEAD")
        if not head or self._repo.is_ancestor(intent.new, head):
            return
        committed = {change.path for change in self._repo.changes(intent.old, head)}
        users_paths = committed.union(intent.theirs)
        changes = self._repo.changes(intent.old, intent.new)
        rollback.undo(git, [change for change in changes if change.path not in users_paths])


def _restore_missing(git: Git, paths: set[str]) -> None:
    missing = [path for path in paths if not os.path.lexists(git.folder / path)]
    if missing:
        git("checkout-index", "-z", "--stdin", stdin=nul_separated(missing))


def _other_git_is_running(checkout: Path) -> bool:
    """mdfleet's own git processes do not count, because only the merge takes a lock in the checkout."""
    import psutil  # This import is slow, and is needed only after a crash.

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.name() != "git" or Path(process.cwd()) != checkout:
                continue
            if process.ppid() != os.getpid() and READER_MARK not in process.cmdline():
                return True
    return False
