"""A repository's pool of worktrees. Each worktree is leased to one task at a time, and reused afterwards."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from mdfleet.git import admin_folder, saved_work
from mdfleet.git.private_git import PrivateGit
from mdfleet.git.repository import Repository
from mdfleet.git.snapshot import Snapshot
from mdfleet.git.worktree import Worktree
from mdfleet.system import files, folders
from mdfleet.system.locks import Lock

_SPARE_NAMED = 4  # enough for the checks of two targets and for `mdfleet check`


class Pool:
    """The worktrees of one repository, shared by every queue that uses the repository.

    `lock` protects both the leases and git's own records of the worktrees.
    """

    def __init__(self, root: str, home: Path) -> None:
        self.repo = Repository(root)
        self.folder = home / "worktrees" / files.short_key(self.repo.root)
        self.lock = Lock(self.folder / "lock")
        # Tools such as docker compose name a project after its folder, so each name ends in the repository's key.
        self._suffix = f"-{self.folder.name.lower()}"
        self._by_name: dict[str, Worktree] = {}
        self._by_ref: dict[str, Worktree] = {}  # This cache spares `find` from reading every slot.

    def named(self, name: str) -> Worktree:
        """Return a worktree that is never leased to a task. `name` has only lower-case letters, digits and hyphens."""
        if (self.folder / f"{name}.json").exists():  # An earlier release left a worktree whose name has no suffix.
            legacy = self._new_worktree(name)
            legacy.discard()
            legacy.delete_slot()
        return self._new_worktree(name + self._suffix)

    def find(self, ref: str) -> Worktree | None:
        """Return the worktree that is leased to the task whose work is saved on `ref`."""
        cached = self._by_ref.get(ref)
        if cached and cached.slot.lease == ref:
            return cached
        return self._cache_leases(self._read_leases()).get(ref)

    def find_at(self, path: str, ref: str) -> Worktree | None:
        """Like `find`, but it looks only at the worktree that the task is known to have had."""
        worktree = self._shared_worktree(os.path.basename(path))
        return worktree if worktree.slot.lease == ref else None

    def lease(self, ref: str) -> Worktree:
        """Lease a worktree to the task whose work is saved on `ref`. A task keeps its path until it is finished."""
        with self.lock:
            leases = self._read_leases()
            existing = self._cache_leases(leases).get(ref)
            if existing:
                return existing
            worktree = self._choose_free(leases)
            self._by_ref[ref] = worktree
            worktree.update_slot(lease=ref, base="", leased_at=time.time_ns(), setup_times=[])
            return worktree

    def release(self, ref: str, accounted_for: str = "") -> Path | None:
        """End a lease. The worktree's contents are saved, unless they equal those of the commit `accounted_for`.

        If the worktree has something that git cannot save, the folder is rescued and its new path is returned.
        """
        rescued = None
        worktree = self.find(ref)
        if worktree:
            with worktree.release_lock:
                if worktree.slot.lease == ref:  # Another thread may have released the worktree meanwhile.
                    rescued = self._save_before_release(worktree, accounted_for)
                    self._end_lease(worktree, ref)
        # The ref goes last. Without it, `git gc` may prune the commit that the worktree is compared with after a crash.
        if self._has_tree_of(accounted_for, ref):
            self.repo.delete_ref(ref)
        return rescued

    def abandon(self, ref: str) -> Path | None:
        """End a lease that `release` cannot end. The folder is rescued as it is, and its new path is returned."""
        worktree = self.find(ref)
        if not worktree:
            return None
        with worktree.release_lock:
            rescued = worktree.discard(rescue=True)
            self._end_lease(worktree, ref)
        return rescued

    def trim(self, keep: int) -> None:
        """Delete all but `keep` of the idle worktrees, and the worktrees for checks that were used longest ago."""
        with self.lock:
            idle = _idle(self._read_leases())
            kept = [worktree for worktree in idle if not _has_legacy_name(worktree)][:keep]
            for worktree in idle:
                if worktree not in kept:
                    worktree.discard()
                    worktree.delete_slot()
        for worktree in self._named_by_last_use()[keep + _SPARE_NAMED :]:
            if worktree.use_lock.try_acquire():
                try:
                    worktree.discard()
                    worktree.delete_slot()
                finally:
                    worktree.use_lock.release()

    def others_admin_folders(self) -> list[Path]:
        """List the administrative folders of the repository's worktrees that are not in this pool."""
        found = []
        # Git names each folder after its worktree, so those of this pool need not be read.
        for admin in admin_folder.list_all(self.repo.common_dir, leave_out=self._suffix):
            worktree = admin_folder.worktree_of(admin)
            if worktree and worktree.parent != self.folder:
                found.append(admin)
        return found

    def _save_before_release(self, worktree: Worktree, accounted_for: str) -> Path | None:
        if not worktree.slot.base:  # The task never had its files, or they were evicted.
            return None
        if not worktree.intact:
            saved_work.save_last_commit(worktree)
            return worktree.discard(rescue=True)
        snapshot = worktree.unchanged_since_save()
        if not snapshot or worktree.is_on_branch or not self._has_tree_of(accounted_for, snapshot.tree):
            snapshot = worktree.with_repairs(lambda: self._save_unless_accounted_for(worktree, accounted_for))
        if snapshot.stranded:
            return worktree.discard(rescue=True)
        return None

    def _save_unless_accounted_for(self, worktree: Worktree, accounted_for: str) -> Snapshot:
        PrivateGit(worktree).leave()  # The task may have been cancelled after its supervisor died.
        worktree.detach()
        snapshot = worktree.snapshot(None)
        if self._has_tree_of(accounted_for, snapshot.tree):
            if not self._has_tree_of(accounted_for, worktree.slot.lease):  # A later edit was saved, and taken back.
                self.repo.delete_ref(worktree.slot.lease)
        elif snapshot.paths or snapshot.head != snapshot.base or worktree.interrupted_rebase:
            saved_work.save_snapshot(worktree, snapshot)
        return snapshot

    def _has_tree_of(self, commit: str, other: str) -> bool:
        """Whether `commit`, which may be empty, has the same files as another commit or a tree."""
        if not commit:
            return False
        tree = self.repo.resolve(f"{commit}^{{tree}}")
        return tree is not None and tree == self.repo.resolve(f"{other}^{{tree}}")

    def _end_lease(self, worktree: Worktree, ref: str) -> None:
        folders.delete(worktree.shelf.folder, self.folder)
        with self.lock:
            if worktree.slot.lease == ref:
                worktree.update_slot(lease="", base="")

    def _named_by_last_use(self) -> list[Worktree]:
        """List the worktrees that `named` has given out, beginning with the one that was used last."""
        slot_files = self.folder.glob(f"[a-z]*{self._suffix}.json")
        worktrees = [self._new_worktree(file.stem) for file in slot_files]
        return sorted(worktrees, key=lambda worktree: worktree.last_used, reverse=True)

    def _choose_free(self, leases: Mapping[Worktree, str]) -> Worktree:
        """Choose an idle worktree, or else a new worktree with the lowest unused number."""
        for worktree in _idle(leases):
            if not _has_legacy_name(worktree):
                return worktree
        number = 1
        while self._shared_worktree(f"{number}{self._suffix}") in leases:
            number += 1
        return self._shared_worktree(f"{number}{self._suffix}")

    def _read_leases(self) -> dict[Worktree, str]:
        """Map each numbered worktree, in order, to the ref that it is leased to. An idle worktree's ref is empty."""
        numbers = {}
        for file_name in sorted(files.list_folder(self.folder)):
            match = re.fullmatch(rf"(?P<name>(?P<number>\d+)(?:{self._suffix})?)\.json", file_name)
            if match:
                numbers[match["name"]] = int(match["number"])
        worktrees = [self._shared_worktree(name) for name in sorted(numbers, key=lambda name: numbers[name])]
        return {worktree: worktree.slot.lease for worktree in worktrees}

    def _cache_leases(self, leases: Mapping[Worktree, str]) -> dict[str, Worktree]:
        """Rebuild `_by_ref`. Callers use the result, because another thread may replace `_by_ref` with older data."""
        by_ref = {ref: worktree for worktree, ref in leases.items() if ref}
        self._by_ref = by_ref
        return by_ref

    def _shared_worktree(self, name: str) -> Worktree:
        """Return the one object that all threads use for a numbered worktree."""
        if name not in self._by_name:
            self._by_name.setdefault(name, self._new_worktree(name))  # Another thread may have been quicker.
        return self._by_name[name]

    def _new_worktree(self, name: str) -> Worktree:
        self.folder.mkdir(parents=True, exist_ok=True)
        return Worktree(self.repo, self.folder / name, self.lock)


def _idle(leases: Mapping[Worktree, str]) -> list[Worktree]:
    """List the worktrees that no task has. Those that were not deleted come first, since they are quicker to fill."""
    idle = [worktree for worktree, ref in leases.items() if not ref]
    return sorted(idle, key=lambda worktree: not worktree.slot.admin)


def _has_legacy_name(worktree: Worktree) -> bool:
    """An earlier release named worktrees by a bare number. Such a worktree serves its task, but is not reused."""
    return worktree.path.name.isdigit()
