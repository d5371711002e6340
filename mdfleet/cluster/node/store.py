"""The commits and LFS files of one repository that this node has been sent. All its checkouts share them."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .channel import Inbox
from .family import Family

_REFS = 50
_OPTIONS = (
    *("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "gc.autoDetach=false"),
    # With either of these on in the node's own config, a checkout could leave in place what a check has changed.
    *("-c", "core.ignoreStat=false", "-c", "core.splitIndex=false"),
)


class GitFailed(Exception):
    pass


class Git:
    """Git that can act on one repository alone, never on one that encloses it."""

    def __init__(self, family: Family, git_dir: Path, work_tree: Path | None = None) -> None:
        self._family, self._cwd = family, work_tree or git_dir.parent
        self._env = {**os.environ, "GIT_DIR": str(git_dir), "GIT_LFS_SKIP_SMUDGE": "1"}
        self._env |= {"GIT_WORK_TREE": str(work_tree)} if work_tree else {}

    def __call__(self, *args: str) -> str:
        child = self._family.start(["git", *_OPTIONS, *args], self._cwd, self._env)
        out, err = child.communicate()
        if child.returncode:
            raise GitFailed(f"`git {args[0]}` failed: {err.decode(errors='replace').strip()[-500:]}")
        return os.fsdecode(out)

    def fields(self, *args: str) -> list[str]:
        return self(*args).split("\0")[:-1]

    def init(self, commit: str, *options: str) -> None:
        self("init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}", *options)


class Store:
    def __init__(self, folder: Path, module: Sequence[str], family: Family, inbox: Inbox) -> None:
        """`module` has the names that lead to a submodule, and is empty for the repository itself."""
        self.path = folder / f"{hashlib.sha256(os.fsencode(chr(0).join(module))).hexdigest()[:12]}.git"
        self._module, self._inbox = module, inbox
        self._git = Git(family, self.path)

    def fetch(self, commit: str) -> bool:
        """Get what is lacking of a commit. False if the supervisor does not have it either."""
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # so that jobs that start together are not each sent the history
            if self._has(commit):
                return True
            try:
                held = self._git("for-each-ref", "--sort=-committerdate", "--format=%(objectname)").split()
            except GitFailed:
                shutil.rmtree(self.path, ignore_errors=True)
                self._git.init(commit, "--bare")
                held = []
            bundle, note = self._inbox.ask(what="commit", id=commit, module=self._module, held=held)
            if bundle:
                self._unpack(bundle, commit, note["shallow"], held)
            return bundle is not None

    def lfs_file(self, oid: str) -> Path | None:
        path = self.path / "large" / oid
        if not path.exists() and (parcel := self._inbox.ask(what="lfs", id=oid, module=self._module)[0]):
            path.parent.mkdir(exist_ok=True)
            parcel.replace(path)
        return path if path.exists() else None

    def spoil(self) -> None:
        """Have the next job start it afresh."""
        (self.path / "HEAD").unlink(missing_ok=True)

    def _has(self, commit: str) -> bool:
        try:
            self._git("cat-file", "-e", commit)
        except GitFailed:
            return False
        return True

    def _unpack(self, bundle: Path, commit: str, shallow: str, held: Sequence[str]) -> None:
        if shallow:  # where the history of a shallow clone ends
            known = (self.path / "shallow").read_text() if (self.path / "shallow").exists() else ""
            (self.path / "shallow").write_text("".join(f"{end}\n" for end in {*known.split(), *shallow.split()}))
        self._git("bundle", "unbundle", str(bundle))
        bundle.unlink()
        self._git("update-ref", f"refs/sent/{commit}", commit)
        if len(held) > 2 * _REFS:
            for old in held[_REFS:]:
                self._git("update-ref", "-d", f"refs/sent/{old}")
            self._git("gc", "--quiet", "--auto")
