"""A linked worktree's folders, its slot, and git's registration of it."""

from __future__ import annotations

import json
import os
import shutil
import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mdfleet.git import admin_folder, config_overrides, git_crypt
from mdfleet.git.command import NO_HOOKS, Git
from mdfleet.git.index import GitIndex
from mdfleet.git.repository import Repository
from mdfleet.git.sandbox_git import SandboxGit
from mdfleet.git.shelf import Shelf
from mdfleet.git.slot import Slot
from mdfleet.system import files, folders
from mdfleet.system.locks import Lock

# These are asked for many times in each run, and building paths is slow.
_as_path = lru_cache(256)(Path)
_sandbox_git = lru_cache(256)(SandboxGit)


class WorktreeFolder:
    """The part of a `Worktree` that says where it is and whether it exists."""

    def __init__(self, repo: Repository, path: Path, pool_lock: Lock) -> None:
        self.repo = repo
        self.path = path
        # This folder is for files that belong to the worktree but must not be inside it. It is created on demand.
        self.private = path.with_name(f"{path.name}.private")
        # This folder is for a sandbox's layers and git folder. Its subfolder has the changes to folders like ~/.cache.
        self.sandbox = path.with_name(f"{path.name}.sandbox")
        self.sandbox_writes = self.sandbox / "writes"
        self.shelf = Shelf(path)
        # A worktree that is never leased is not deleted while a check holds this lock.
        self.use_lock = Lock(path.with_name(f"{path.name}.lock"))
        self.release_lock = threading.Lock()
        self._pool_lock = pool_lock
        self._slot_file = path.with_name(f"{path.name}.json")
        # The file's signature and the slot are one value, so that no thread sees one without the other.
        self._cached_slot: tuple[files.Signature | None, Slot] = (None, Slot())
        self._cached_index = GitIndex(Path())

    @property
    def slot(self) -> Slot:
        cached_signature, slot = self._cached_slot
        signature = files.signature(self._slot_file)
        if signature != cached_signature:
            slot = files.read_typed_json(self._slot_file, Slot) or Slot()
            self._cached_slot = (signature, slot)
        return slot

    def update_slot(self, **changes: Any) -> None:
        """Change fields of the slot, and store it."""
        old = self.slot
        new = replace(old, **changes)
        if new != old:
            files.atomic_write(self._slot_file, json.dumps(vars(new)))
            self._cached_slot = (None, Slot())

    def delete_slot(self) -> None:
        self._slot_file.unlink(missing_ok=True)
        self.use_lock.path.unlink(missing_ok=True)

    @property
    def admin(self) -> Path:
        return _as_path(self.slot.admin)

    @property
    def is_registered(self) -> bool:
        """Whether the administrative folder is still this worktree's. After a prune, git may reuse its name."""
        admin = self.slot.admin
        return bool(admin) and admin_folder.worktree_of(_as_path(admin)) == self.path

    @property
    def intact(self) -> bool:
        """Whether the folder exists and git knows it as this worktree."""
        return self.is_registered and self.path.is_dir() and not self.path.is_symlink()

    @property
    def interrupted_rebase(self) -> str:
        """The commit that a rebase in progress started from, or an empty string."""
        if not self.is_registered:
            return ""
        return admin_folder.rebase_start(self.admin)

    @property
    def is_on_branch(self) -> bool:
        return files.read_text(self.admin / "HEAD").startswith("ref:")

    @property
    def is_merging(self) -> bool:
        return (self.admin / "MERGE_HEAD").exists()

    @property
    def last_used(self) -> int:
        """When git last wrote the index, in nanoseconds, or 0."""
        _, _, modified, _ = files.signature(self.index.file) or (0, 0, 0, 0)
        return modified

    @property
    def head(self) -> str | None:
        """The commit that is checked out. Git knows the commit even if the folder is gone."""
        return self.repo.resolve(f"worktrees/{self.admin.name}/HEAD")

    @property
    def config(self) -> tuple[str, ...]:
        return config_overrides.for_worktrees_in(self.path.parent)

    @property
    def index(self) -> GitIndex:
        admin = self.admin
        if self._cached_index.admin != admin:
            self._cached_index = GitIndex(admin)
        return self._cached_index

    @property
    def sandbox_git(self) -> SandboxGit:
        return _sandbox_git(self.repo.common_dir, self.admin, self.path, self.sandbox)

    def unchecked_git(self) -> Git:
        """Like `Worktree.git`, but without repairing `.git` first."""
        admin = self.admin
        encryption = git_crypt.filter_options(self.repo.root, admin)
        location = (f"--git-dir={admin}", f"--work-tree={self.path}")
        return Git(self.path, (*NO_HOOKS, *self.config, *encryption, *admin_folder.exclude_options(admin), *location))

    def tidy(self) -> folders.Survey:
        """Apply `folders.tidy` to the worktree's folders. `PrivateGit` tidies its own.

        The survey is of the worktree, and has the administrative folder's files below `.git/`.
        """
        self.sandbox_git.close()
        folders.tidy(self.private)
        survey = folders.tidy(self.path)
        if self.slot.admin:
            admin = folders.tidy(self.admin, leave_out=admin_folder.PRIVATE)
            survey.signatures |= {f".git/{name}": signature for name, signature in admin.signatures.items()}
            survey.is_complete &= admin.is_complete
        return survey

    def create(self, commit: str) -> None:
        self.discard(rescue=not self.slot.admin)  # A folder of which the slot knows nothing may hold anyone's work.
        with self._pool_lock:
            admin = admin_folder.register(self.repo, self.path, commit)
        self.update_slot(admin=str(admin))

    def discard(self, rescue: bool = False) -> Path | None:
        """Delete the folder, or with `rescue` move it to where the user can get at it. The lease stays."""
        self.update_slot(base="")
        rescued = None
        if rescue and os.path.lexists(self.path):
            rescued = self.move_to_rescued(self.path)
            modules = self.admin / "modules"
            if self.is_registered and modules.is_dir():
                shutil.move(modules, rescued.with_name(f"{rescued.name}-modules"))
        folders.delete(self.path, self.path.parent)
        folders.delete(self.private, self.path.parent)
        folders.delete(self.sandbox, self.path.parent)
        # `git worktree prune` would also unregister the user's own missing worktrees.
        with self._pool_lock:
            if self.is_registered:
                files.remove(self.admin)
        self.update_slot(admin="", copied=[], made={}, installed=[], stamp="", sandboxed=False, shown=[])
        return rescued

    def move_to_rescued(self, path: Path) -> Path:
        return folders.move_into(path, self.path.parent / "rescued")
