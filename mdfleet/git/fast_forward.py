"""The one thing that mdfleet does in a person's checkout, and clearing up if git dies in the middle of it."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path

import psutil

from mdfleet.errors import Killed
from mdfleet.git import batch, git_settings, index, phantoms
from mdfleet.git.command import NO_HOOKS, Git, nul_separated
from mdfleet.git.repository import Repository
from mdfleet.system import files

_LONGEST = 600.0  # a lock made later than this after the merge began is not its


class FastForward:
    """`note` exists for as long as a merge may be half done."""

    def __init__(self, repo: Repository, branch: str, note: Path) -> None:
        self._repo, self._branch, self._note = repo, branch, note
        self._ref_lock = repo.common_dir / f"refs/heads/{branch}.lock"

    def run(self, checkout: Path, old: str, new: str, theirs: set[str], edited: set[str]) -> str:
        """Moving only the ref would make the person's next `commit -a` undo the work. Returns git's complaint.

        `theirs` are the paths at which the person has changes of their own. Of those, `edited` may be phantoms.
        """
        # git changes the files before the ref. Left like that, they would pass for the person's own changes.
        if self._ref_lock.exists():
            return f"{self._ref_lock} exists. If no git is running, delete it."
        # git will not overwrite a file that it takes for modified, so the phantoms that are in the way are deleted.
        in_the_way = [change.path for change in self._repo.changes(old, new) if change.path in edited]
        unchanged = phantoms.among(Git(checkout), old, in_the_way)
        theirs = theirs - unchanged
        noted = {"checkout": str(checkout), "old": old, "new": new, "theirs": sorted(theirs), "at": time.time()}
        files.atomic_write(self._note, json.dumps(noted))
        git = Git(checkout, ("-c", "maintenance.auto=false"))
        for path in unchanged:
            (checkout / path).unlink(missing_ok=True)
        try:
            result = git.attempt(
                *("-c", f"branch.{self._branch}.mergeOptions=", "merge", "--quiet", "--ff-only", "--no-autostash"),
                *("--no-overwrite-ignore", "--no-verify-signatures", new),
                env={"GIT_REFLOG_ACTION": "mdfleet: land"},
            )
        except Killed:
            self.recover()  # at once, before the person's next commit takes in half of the work
            raise
        if result.code < 0:
            self.recover()
            return f"git was killed by signal {-result.code}"
        refused = "would be overwritten" in result.err or "index.lock': File exists" in result.err  # untouched
        if result.code and not refused:
            self._roll_back(checkout, old, new, theirs)
        deleted = [path for path in unchanged if not os.path.lexists(checkout / path)]
        if result.code and deleted:
            git("checkout-index", "-z", "--stdin", stdin=nul_separated(deleted))
        self._note.unlink(missing_ok=True)
        return result.err

    def recover(self) -> bool:
        """Take back what a killed merge did. False if that must wait, since the locks may be a living git's."""
        if not (noted := files.read_json(self._note)):
            return True
        if (checkout := Path(noted["checkout"])).joinpath(".git").exists():
            git_dir = Path(Git(checkout)("rev-parse", "--absolute-git-dir"))
            locks = (self._ref_lock, *(git_dir / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")))
            suspects = {lock: found for lock in locks if (found := files.signature(lock))}
            if suspects and _git_is_at_work(checkout):
                return False
            for lock, found in suspects.items():
                if -1 < found[2] / 1e9 - noted["at"] < _LONGEST and files.signature(lock) == found:
                    lock.unlink()
            self._roll_back(checkout, noted["old"], noted["new"], set(noted["theirs"]))
        self._note.unlink(missing_ok=True)
        return True

    def _roll_back(self, checkout: Path, old: str, new: str, theirs: set[str]) -> None:
        """A file that anyone has changed or committed since is left as it is."""
        git = Git(checkout, NO_HOOKS)
        head = git.maybe("rev-parse", "--quiet", "--verify", "HEAD")
        if not head or self._repo.is_ancestor(new, head):
            return
        theirs = theirs | {change.path for change in self._repo.changes(old, head)}
        in_new = {change.path: change.blob for change in self._repo.changes(old, new) if int(change.mode)}
        theirs |= {path for path in self._unlike(git, new) & in_new.keys() if not _cut_short(git, path, in_new[path])}
        ours = [
            change
            for change in self._repo.changes(new, old)
            if change.path not in theirs and (change.path in in_new or not os.path.lexists(git.folder / change.path))
        ]
        for change in ours:
            if not int(change.mode):
                (git.folder / change.path).unlink(missing_ok=True)
        index.enter(git, ours)
        restored = nul_separated(change.path for change in ours if int(change.mode))
        git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=restored)

    def _unlike(self, git: Git, commit: str) -> set[str]:
        """The files that are there, but not as `commit` has them."""
        file = self._note.with_suffix(".index")
        files.remove(file.with_suffix(".index.lock"))  # an earlier try may have been killed in its turn
        spare = Git(git.folder, (*git.options, *git_settings.ACCURATE), file)
        spare("read-tree", commit)
        spare.attempt("update-index", "-q", "--refresh")
        paths = spare.fields("diff-files", "-z", "--name-only", "--diff-filter=MT")
        file.unlink()
        return set(paths)


def _cut_short(git: Git, path: str, blob: str) -> bool:
    """Whether a file holds the beginning of `blob` and nothing else, as when git died in writing it."""
    file = git.folder / path
    if file.is_symlink() or not file.is_file():
        return False
    return os.fsencode(git.attempt("cat-file", "--filters", f"--path={path}", blob).out).startswith(file.read_bytes())


def _git_is_at_work(checkout: Path) -> bool:
    """Our own do not count: but for the merge, they take no lock there."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            there = process.name() == "git" and Path(process.cwd()) == checkout
            if there and process.ppid() != os.getpid() and batch.MARK not in process.cmdline():
                return True
    return False
