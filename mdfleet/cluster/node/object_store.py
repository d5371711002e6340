"""A node's cache of the commits and LFS files of one repository. All the node's checkouts share it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from mdfleet.cluster.node.git import NodeGit, NodeGitError
from mdfleet.cluster.node.slot import JobSlot
from mdfleet.system import files

_REFS_TO_KEEP = 50


class ObjectStore:
    """A bare repository with one ref for each commit that the node was sent."""

    def __init__(self, slot: JobSlot, submodule: Sequence[str]) -> None:
        """`submodule` has the names that lead to a nested submodule, and is empty for the top repository."""
        key = hashlib.sha256(os.fsencode("\0".join(submodule))).hexdigest()[:12]
        self.path = slot.repository_folder / f"{key}.git"
        self._submodule = submodule
        self._downloader = slot.downloader
        self._git = NodeGit(slot.registry, self.path)

    def fetch(self, commit: str) -> bool:
        """Download what is missing of a commit. Return False if the supervisor does not have the commit either."""
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Jobs that start together must not each download the history.
            if self._has_commit(commit):
                return True
            try:
                cached = self._git("for-each-ref", "--sort=-committerdate", "--format=%(objectname)").split()
            except NodeGitError:  # The store is new or damaged.
                shutil.rmtree(self.path, ignore_errors=True)
                self._git.init(commit, "--bare")
                cached = []
            bundle = self._downloader.fetch(kind="commit", id=commit, submodule=self._submodule, cached=cached)
            if not bundle.path:
                return False
            self._add_shallow_commits(bundle.metadata["shallow"].split())
            self._git("bundle", "unbundle", str(bundle.path))
            bundle.path.unlink()
            self._git("update-ref", f"refs/sent/{commit}", commit)
            self._prune(cached)
            return True

    def fetch_lfs_file(self, oid: str) -> Path | None:
        """Return the cached contents of an LFS file, or None if the supervisor does not have them either."""
        path = self.path / "large" / oid
        if not path.exists():
            download = self._downloader.fetch(kind="lfs", id=oid, submodule=self._submodule)
            if not download.path:
                return None
            path.parent.mkdir(exist_ok=True)
            download.path.replace(path)
        return path

    def invalidate(self) -> None:
        """Make the next `fetch` rebuild the store from nothing. Without HEAD, git sees no repository here."""
        (self.path / "HEAD").unlink(missing_ok=True)

    def _has_commit(self, commit: str) -> bool:
        try:
            self._git("cat-file", "-e", commit)
        except NodeGitError:
            return False
        return True

    def _add_shallow_commits(self, commits: Sequence[str]) -> None:
        """Record the commits at which the history of a shallow clone ends."""
        if not commits:
            return
        path = self.path / "shallow"
        known = files.read_text(path).split()
        path.write_text("".join(f"{commit}\n" for commit in {*known, *commits}))

    def _prune(self, newest_first: Sequence[str]) -> None:
        if len(newest_first) <= 2 * _REFS_TO_KEEP:
            return
        for commit in newest_first[_REFS_TO_KEEP:]:
            self._git("update-ref", "-d", f"refs/sent/{commit}")
        self._git("gc", "--quiet", "--auto")
