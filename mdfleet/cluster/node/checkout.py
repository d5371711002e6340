"""Makes a folder on a node hold exactly one commit, with its submodules and LFS files."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from mdfleet.cluster.node.git import NodeGit, NodeGitError
from mdfleet.cluster.node.object_store import ObjectStore
from mdfleet.cluster.node.slot import JobSlot
from mdfleet.system import files

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
_MAX_LFS_POINTER_BYTES = 1024
_SUBMODULE_MODE = "160000"


class NodeCheckout:
    """A work tree of the repository or of one submodule. It borrows its objects from the node's `ObjectStore`."""

    def __init__(self, path: Path, slot: JobSlot, submodule: tuple[str, ...] = ()) -> None:
        self.path = path
        self._slot = slot
        self._submodule = submodule
        self._store = ObjectStore(slot, submodule)
        self._git = NodeGit(slot.registry, path / ".git", path)
        self._children: list[NodeCheckout] = []

    def reset(self, commit: str) -> bool:
        """Check out a commit, and leave untracked files alone. Return False if the commit is not available.

        If git fails, the checkout is taken to be damaged and is rebuilt. If git fails again, the store is rebuilt too.
        """
        try:
            return self._check_out(commit)
        except NodeGitError as error:
            print(f"mdfleet: rebuilding {self.path}: {error}", file=sys.stderr)
            files.remove(self.path)
        try:
            return self._check_out(commit)
        except NodeGitError as error:
            print(f"mdfleet: rebuilding {self._store.path}: {error}", file=sys.stderr)
            self._store.invalidate()
        return self._check_out(commit)

    def changes(self) -> list[str]:
        """List the changes to tracked files, including those in submodules."""
        changes = self._git.fields("status", "-z", "--porcelain", "--untracked-files=no", "--no-renames")
        for child in self._children:
            changes += child.changes()
        return changes

    def untracked(self) -> list[str]:
        """List the untracked paths, ignored or not. A wholly untracked folder is listed without its contents."""
        names = [name.rstrip("/") for name in self._git.fields("ls-files", "-z", "--others", "--directory")]
        for child in self._children:
            folder = child.path.relative_to(self.path)
            names += [f"{folder}/{name}" for name in child.untracked()]
        return names

    def remove_untracked(self, keep: Collection[str]) -> None:
        for name in self.untracked():
            in_kept_folder = any(str(folder) in keep for folder in PurePosixPath(name).parents)
            if name not in keep and not in_kept_folder:
                files.remove(self.path / name)

    def install_file(self, name: str, source: Path, mode: int) -> None:
        """Copy a file into the checkout, unless a link on the way to `name` leads out of the checkout."""
        target = self.path / name
        if not target.parent.resolve().is_relative_to(self.path):
            return
        files.remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(mode)

    def _check_out(self, commit: str) -> bool:
        if not self._store.fetch(commit):
            return False
        git_dir = self.path / ".git"
        alternates = git_dir / "objects/info/alternates"
        if not alternates.is_file():
            files.remove(git_dir)
            self.path.mkdir(parents=True, exist_ok=True)
            self._git.init(commit)
            alternates.write_bytes(os.fsencode(f"{self._store.path / 'objects'}\n"))
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(self._store.path / "shallow", git_dir)
        self._git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._replace_lfs_pointers()
        self._children = self._check_out_submodules()
        return True

    def _replace_lfs_pointers(self) -> None:
        for name in self._git.fields("ls-files", "-z", "--", ":(attr:filter=lfs)"):
            path = self.path / name
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_size >= _MAX_LFS_POINTER_BYTES:
                continue
            pointer = _LFS_POINTER.match(path.read_bytes())
            if not pointer:
                continue
            contents = self._store.fetch_lfs_file(pointer[1].decode())
            if contents:
                self.install_file(name, contents, stat.S_IMODE(status.st_mode))

    def _check_out_submodules(self) -> list[NodeCheckout]:
        """A submodule whose commit is not available stays empty, as it does in a plain clone."""
        if not (self.path / ".gitmodules").is_file():
            return []
        commits = self._submodule_commits()
        try:
            entries = self._git.fields("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        except NodeGitError:  # The file is malformed, or names no submodule.
            return []
        children = []
        for entry in entries:
            key, _, path = entry.partition("\n")
            if path not in commits:
                continue
            name = key.removeprefix("submodule.").removesuffix(".path")
            child = NodeCheckout(self.path / path, self._slot, (*self._submodule, name))
            if child.reset(commits[path]):
                children.append(child)
            else:
                files.remove(child.path)
                child.path.mkdir()
        return children

    def _submodule_commits(self) -> dict[str, str]:
        commits = {}
        for entry in self._git.fields("ls-files", "-z", "--stage"):
            details, path = entry.split("\t", 1)
            if details.startswith(_SUBMODULE_MODE):
                commits[path] = details.split()[1]
        return commits
