"""A branch on a remote: fetching its tip, and pushing one commit to it.

The tip is kept in a ref of mdfleet's own. The user's `refs/remotes/` never moves, because `git push --force-with-lease`
takes it for what the user has seen, and would then overwrite work that has landed.
"""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING
from urllib.parse import quote

from mdfleet import words
from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.git.command import GitResult, config_options
from mdfleet.git.watchdog import GitHung
from mdfleet.system import files
from mdfleet.system.locks import Lock

if TYPE_CHECKING:
    from mdfleet.git.repository import Repository

_ENVIRONMENT = {
    # Git has no terminal here. These keep git, ssh and Git Credential Manager from asking in a window instead.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    # A slow transfer that printed nothing would count as a hang.
    "GIT_LFS_FORCE_PROGRESS": "1",
}
_FETCH = (
    *("-c", "core.logAllRefUpdates=always"),  # `mdfleet bisect` reads the target's reflog.
    *("fetch", "--progress", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules"),
    *("--no-auto-maintenance", "--no-write-commit-graph", "--refmap="),
)
# A fetch reads the HEAD of every worktree, and fails on one that is just being added. These are seconds to wait.
_FETCH_RETRY_DELAYS = (0.05, 0.2, 0.5, 0)
# The `pre-push` hook would run in the user's checkout, and test or stash files that are not the ones being pushed.
_PUSH = ("push", "--progress", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
_NOISE = re.compile(
    r"\d+% \(\d+/\d+\)|^(remote: )?(Enumerating objects|Counting objects|Delta compression|Total \d)"
    r"|^(To |Done$|hint:|error: failed to push some refs)|^(remote:)?( error:)?\s*$"
)
_CONNECTION_FAILED = re.compile(
    r"hung up unexpectedly|unexpected disconnect|Could not resolve|Failed to connect|returned error: (5\d\d|429)"
    r"|Connection (refused|reset|closed|timed out)|Network is unreachable|Empty reply|\[remote failure\]",
    re.IGNORECASE,
)
# The remote gives these reasons when another push holds or has just moved the branch.
_OTHER_PUSH = re.compile(r"cannot lock ref|failed to update ref|\(fetch first\)|\(non-fast-forward\)")


class RemoteUnavailable(Unavailable):
    """The remote cannot be reached or read at the moment. A push that ends so may have arrived all the same."""


class PushRefused(MdfleetError):
    """The remote will not take the commit, as when the branch is protected. `reason` is what the remote said."""

    def __init__(self, branch: RemoteBranch, reason: str) -> None:
        super().__init__(f"{branch.remote} refused the push to {branch.branch}: {words.one_line(reason, 400)}")
        self.reason = reason


class RemoteBranch:
    """One branch of one remote. It is safe to share between threads."""

    def __init__(self, repo: Repository, remote: str, branch: str) -> None:
        self.repo = repo
        self.remote = remote
        self.branch = branch
        self.name = f"{remote}/{branch}"
        self.ref = _own_ref(self.name)
        self.tracking_ref = f"refs/remotes/{self.name}"
        self._remote_ref = f"refs/heads/{branch}"
        # Without this lock, a slow fetch could put an older tip over the one that a push has just recorded.
        # Its name does not end in `.lock`, because people delete such files from a git folder.
        self._lock = Lock(repo.common_dir / "mdfleet-remotes")

    @property
    def url(self) -> str:
        """The remote's address, without any user name and password after its `://`."""
        return words.without_credentials(self.repo.git("remote", "get-url", "--", self.remote))

    @property
    def is_busy(self) -> bool:
        """Whether a fetch or push of any branch is under way in this repository. Another would wait for it."""
        return self._lock.is_held()

    def last_known(self) -> str | None:
        """Return the tip as mdfleet last saw it, or else as the user last fetched it. This needs no network."""
        return self.repo.resolve(self.ref) or self.repo.resolve(self.tracking_ref)

    def adopt_users_fetch(self) -> None:
        """Take the tip that the user last fetched, if that is ahead. This is for when the remote is unreachable."""
        with self._lock:
            own = self.repo.resolve(self.ref)
            users = self.repo.resolve(self.tracking_ref)
            if own and users and own != users and self.repo.is_ancestor(own, users):
                self.repo.set_ref(self.ref, users)

    def fetch(self) -> str | None:
        """Return the tip, or None if the remote has no such branch."""
        with self._lock:
            files.remove(self.repo.common_dir / f"{self.ref}.lock")  # Only a git that was killed can have left this.
            for delay in _FETCH_RETRY_DELAYS:
                result = self._run(*_FETCH, "--", self.remote, f"+{self._remote_ref}:{self.ref}")
                if not result.code:
                    return self.repo.object_id(self.ref)
                if "worktrees/" not in result.err:
                    break
                time.sleep(delay)
        if "couldn't find remote ref" in result.err:
            return None
        raise self._unavailable(_explanation(result))

    def push(self, commit: str) -> bool:
        """Move or create the branch, without force. Return False if it has commits that `commit` lacks.

        Afterwards `last_known` is up to date in either case.
        """
        with self._lock:
            result = self._upload_lfs_files(commit)
            if not result.code:
                result = self._run(*self._push_options(), *_PUSH, "--", self.remote, f"{commit}:{self._remote_ref}")
            if not result.code:
                self.repo.set_ref(self.ref, commit)
                return True
            tip = self.fetch()
        if tip and self.repo.is_ancestor(commit, tip):  # The push arrived, and only its answer was lost.
            return True
        if tip and not self.repo.is_ancestor(tip, commit):
            return False
        reason = _explanation(result)
        if _CONNECTION_FAILED.search(reason) or _OTHER_PUSH.search(reason):
            raise self._unavailable(reason)
        raise PushRefused(self, reason)

    def _push_options(self) -> tuple[str, ...]:
        # After a push, git updates the remote-tracking ref unless a negative refspec excludes the branch.
        # Git looks at a negative refspec here only if a positive one names the branch exactly.
        fetch = f"remote.{self.remote}.fetch"
        return (
            *config_options({fetch: self._remote_ref, f"remote.{self.remote}.mirror": "false"}),
            *config_options({fetch: f"^{self._remote_ref}"}),
        )

    def _upload_lfs_files(self, commit: str) -> GitResult:
        """Do what the `pre-push` hook of git-lfs does, if the commit uses git-lfs."""
        git = self.repo.git
        attributes = git.maybe("grep", "-l", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
        if not attributes or not git.maybe("config", "--get-regexp", r"^filter\.lfs\."):
            return GitResult(0, "", "")
        old = self.last_known() or "0" * len(commit)
        return self._run("lfs", "pre-push", self.remote, stdin=f"{commit} {commit} {self._remote_ref} {old}\n")

    def _run(self, *args: str, stdin: str = "") -> GitResult:
        try:
            return self.repo.git.attempt(*args, stdin=stdin, env=_ENVIRONMENT)
        except GitHung as error:
            raise self._unavailable(error.cause) from None

    def _unavailable(self, reason: str) -> RemoteUnavailable:
        return RemoteUnavailable(f"{self.name} cannot be reached: {words.one_line(reason, 300)}")


def _own_ref(name: str) -> str:
    """The ref in which mdfleet keeps the tip of a branch such as `origin/main`. No task's ref begins with `@`."""
    return f"refs/mdfleet/@remotes/{quote(name, safe='')}"


def remote_branch(repo: Repository, target: str) -> RemoteBranch | None:
    """Return the remote's branch that a name such as `origin/main` means.

    A local branch of that name comes first, unless it was made after mdfleet had begun to use the remote's.
    """
    if "/" not in target:
        return None
    if repo.resolve(f"refs/heads/{target}") and not repo.resolve(_own_ref(target)):
        return None
    if repo.git.maybe("check-ref-format", f"refs/heads/{target}") is None:
        return None
    remotes = (repo.git.maybe("remote") or "").split()
    for remote in sorted(remotes, key=len, reverse=True):  # A remote's name may itself contain a slash.
        if target.startswith(f"{remote}/"):
            return RemoteBranch(repo, remote, target.removeprefix(f"{remote}/"))
    return None


def upstream_of(repo: Repository, branch: str) -> str | None:
    """Return the remote's branch that a local branch tracks, such as `origin/main`."""
    remote = repo.git.maybe("config", f"branch.{branch}.remote")
    merge = repo.git.maybe("config", f"branch.{branch}.merge")
    if not remote or not merge or not repo.git.maybe("config", f"remote.{remote}.url"):
        return None
    return f"{remote}/{merge.removeprefix('refs/heads/')}"


def _explanation(result: GitResult) -> str:
    """Return what git and the remote said, without progress meters and credentials."""
    lines = []
    for line in f"{result.err}\n{result.out}".splitlines():
        if line.startswith("!\t"):  # This is the verdict on the branch: a flag, the refspec and the reason.
            lines.append(line.split("\t")[-1])
        elif not _NOISE.search(line):
            lines.append(line.rstrip())
    return words.tail(words.without_credentials("\n".join(lines)), 2000)
