"""The git folder that a sandboxed process works with, so that nothing in the user's own is writable.

It is a copy of the worktree's administrative folder, with an empty object store that borrows from the user's. Only data
comes back: objects, HEAD, the index and refs. Config and hooks never do, so mdfleet's own git runs nothing from there.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from pathlib import Path

from mdfleet.git import admin_folder, foreign_objects, nested, submodules
from mdfleet.git.command import git_dir_of
from mdfleet.system import files, folders
from mdfleet.system.locks import Lock

# These paths are inside the sandbox. The user's own git folder is not at its place, since the worktree covers it.
MOUNT_POINT = Path("/run/mdfleet/checkout/.git")
_BORROWED = Path("/run/mdfleet/repository")

_CONFIG = f"{admin_folder.PRIVATE}/config"
_STORES = ("objects", "lfs")
_DATA_FILE = (
    r"(?:[A-Z_]+|index|sharedindex\.\w+|packed-refs|shallow|info/exclude|info/sparse-checkout"
    r"|(?:refs|logs|reftable|rebase-merge|rebase-apply|sequencer)/.+(?<!\.lock))"
)
# A submodule's `core.worktree` is a path that does not hold in the sandbox. The other two carry a forge's token.
_LEFT_OUT_OF_CONFIG = re.compile(rb"(?im)^\s*(?:worktree|extraheader)\s*=.*$|(?:(?<=http://)|(?<=https://))[^/@\s]+@")


class SandboxGit:
    """The copy exists from `hand_out` until `close`. After a crash, `close` is called by whoever saves the work."""

    def __init__(self, common_dir: Path, admin: Path, worktree: Path, store: Path) -> None:
        self.folder = store / "git"
        self._common_dir = common_dir
        self._admin = admin
        self._worktree = worktree
        self._unfinished = store / "git-unfinished"  # The folder has this name while it is being made.
        self._git_files = store / "git-files"
        self._task_configs = store / "writes/git-config"
        self._lock_file = store / "git.lock"
        self._admin_name = Path("worktrees", admin.name)

    @property
    def is_out(self) -> bool:
        return self.folder.is_dir()

    def hand_out(self) -> None:
        """Make the copy. The worktree must be using its private git folder."""
        files.remove(self._unfinished)
        copy = self._unfinished / self._admin_name
        shutil.copytree(self._admin, copy, symlinks=True, ignore=_submodule_stores, copy_function=self._copy_file)
        for repository in self._repositories():
            alternates = self._unfinished / repository / "objects/info/alternates"
            alternates.parent.mkdir(parents=True)
            alternates.write_bytes(os.fsencode(_BORROWED / repository / "objects") + b"\n")
        (self._unfinished / "lfs").mkdir()
        if self._task_config().exists():
            shutil.copyfile(self._task_config(), copy / _CONFIG)
        self._unfinished.rename(self.folder)

    def borrowed(self) -> dict[Path, Path]:
        """Map places in the sandbox to the folders of the user's repository that are shown there, read-only."""
        stores = [repository / name for repository in self._repositories() for name in _STORES]
        found = {_BORROWED / store: self._common_dir / store for store in stores}
        shared = [entry.name for entry in os.scandir(self._admin / admin_folder.PRIVATE) if entry.is_symlink()]
        found |= {MOUNT_POINT / name: self._common_dir / name for name in ["hooks", *shared] if name not in _STORES}
        return {place: folder for place, folder in found.items() if files.list_folder(folder)}

    def git_files(self) -> dict[Path, Path]:
        """Write a stand-in for the `.git` file of the worktree and of each submodule. The keys are relative paths."""
        git_dirs = {self._worktree: self._admin}
        git_dirs |= {folder: git_dir_of(folder) for folder in submodules.checked_out(self._worktree)}
        self._git_files.mkdir(exist_ok=True)
        stand_ins = {}
        for number, (folder, git_dir) in enumerate(git_dirs.items()):
            if git_dir.is_relative_to(self._admin):
                file = self._git_files / str(number)
                inside = MOUNT_POINT / self._admin_name / git_dir.relative_to(self._admin)
                file.write_bytes(os.fsencode(f"gitdir: {inside}\n"))
                stand_ins[folder.relative_to(self._worktree) / ".git"] = file
        return stand_ins

    def take_back(self) -> None:
        """Bring the worktree's own folder up to date with the copy. The process may still be running."""
        if self.is_out:
            with Lock(self._lock_file):
                self._take_back()

    def close(self) -> None:
        """Take the copy back and delete it. No process may be running in the worktree."""
        if not self.is_out:
            return
        with Lock(self._lock_file):
            folders.tidy(self.folder)
            self._take_back()
            self._keep_task_config()
            nested.disarm_repositories(self._worktree, self._admin / "modules", self.folder, MOUNT_POINT)
            folders.delete_soon(self.folder, self._worktree.parent)

    def _take_back(self) -> None:
        if not self.is_out or admin_folder.worktree_of(self._admin) != self._worktree:
            return
        repositories = self._repositories()
        git_dirs = [self._admin_name, self._admin_name / admin_folder.PRIVATE, *repositories[1:]]
        pattern = re.compile("|".join(f"{re.escape(str(git_dir))}/{_DATA_FILE}" for git_dir in git_dirs))

        # The objects are read last and written first, so that nothing comes back that names a missing object.
        theirs = {}
        for name, file in folders.open_regular_files(self.folder, pattern):
            theirs[name] = (file.read(), os.fstat(file.fileno()).st_mtime_ns)
        for repository in repositories:
            foreign_objects.adopt(self.folder, repository, self._common_dir / repository)

        for parent, _, names in os.walk(self._admin):
            for path in [Path(parent, name) for name in names]:
                name = str(self._admin_name / path.relative_to(self._admin))
                if name not in theirs and pattern.fullmatch(name):
                    _delete_data_file(path)
        for name, (data, modified) in theirs.items():
            _write_data_file(self._common_dir / name, data, modified)

    def _task_config(self) -> Path:
        """Return where the task's version of the config waits for its next process, until the user changes theirs."""
        return self._task_configs / files.digest(files.read_text(self._admin / _CONFIG).encode())

    def _keep_task_config(self) -> None:
        pattern = re.compile(re.escape(f"{self._admin_name}/{_CONFIG}"))
        for _, file in folders.open_regular_files(self.folder, pattern):
            self._task_configs.mkdir(parents=True, exist_ok=True)
            files.atomic_write(self._task_config(), file.read(), durable=False)

    def _repositories(self) -> list[Path]:
        """List the git folders that have objects: the repository's and then each submodule's, relative to the first."""
        found = [Path()]
        for parent, subfolders, names in os.walk(self._admin / "modules"):
            if "HEAD" in names and "objects" in subfolders:
                found.append(self._admin_name / Path(parent).relative_to(self._admin))
                subfolders[:] = [name for name in subfolders if name == "modules"]
        return found

    def _copy_file(self, source: str, destination: str) -> None:
        shutil.copy2(source, destination)
        copy = Path(destination)
        if copy.name == "config":
            copy.write_bytes(self._with_inner_paths(_LEFT_OUT_OF_CONFIG.sub(b"", copy.read_bytes())))
        elif copy.parent.name == "hooks":
            copy.write_bytes(self._with_inner_paths(copy.read_bytes()))

    def _with_inner_paths(self, text: bytes) -> bytes:
        return text.replace(os.fsencode(f"{self._common_dir}/"), os.fsencode(f"{MOUNT_POINT}/"))


def _submodule_stores(folder: str, names: list[str]) -> list[str]:
    """In the private git folder these are links, which are copied."""
    if "HEAD" not in names or os.path.islink(f"{folder}/objects"):
        return []
    return list(_STORES) if "objects" in names else []


def _delete_data_file(path: Path) -> None:
    if path.name == "HEAD":
        return
    path.unlink(missing_ok=True)
    # Git takes an operation to be unfinished for as long as its folder exists.
    if path.parent.name in ("rebase-merge", "rebase-apply", "sequencer"):
        with contextlib.suppress(OSError):
            path.parent.rmdir()


def _write_data_file(path: Path, data: bytes, modified: int) -> None:
    if files.read_regular_file(str(path), len(data) + 1) == data:
        return
    if path.is_dir():  # The branch `a/b` has given way to the branch `a`.
        files.remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.atomic_write(path, data, durable=False)
    os.utime(path, ns=(modified, modified))  # From the index's time, git works out which files to read again.
