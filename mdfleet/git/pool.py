"""A repository's pool of worktrees. Each worktree is leased to one task at a time, and reused afterwards."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from pathlib import Path

from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.locks import Lock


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
        worktree = self.find(ref)
        if not worktree:
            return None
        with worktree.release_lock:
            if worktree.slot.lease != ref:  # Another thread has released the worktree meanwhile.
                return None
            rescued = self._save_before_release(worktree, accounted_for)
            with self.lock:
                if worktree.slot.lease == ref:
                    worktree.update_slot(lease="", base="")
        return rescued

    def evict(self, ref: str) -> None:
        """Free the disk space of an unfinished task. The task keeps its lease, and its next run rebuilds the files."""
        worktree = self.find(ref)
        if worktree is None:
            return
        with worktree.release_lock:  # The task may land meanwhile, which releases its worktree.
            if worktree.slot.lease != ref or not worktree.slot.base:
                return
            if not worktree.intact or worktree.interrupted_rebase:
                return
            _, snapshot = worktree.save(None)
            if not snapshot.stranded:
                worktree.discard()

    def trim(self, keep: int) -> None:
        """Delete all but `keep` of the idle worktrees."""
        with self.lock:
            idle = [worktree for worktree, ref in self._read_leases().items() if not ref]
            kept = [worktree for worktree in idle if not _has_legacy_name(worktree)][:keep]
            for worktree in idle:
                if worktree not in kept:
                    worktree.discard()
                    worktree.delete_slot()

    def _save_before_release(self, worktree: Worktree, accounted_for: str) -> Path | None:
        if not worktree.slot.base:
            return None
        if not worktree.intact:
            worktree.save_last_commit()
            return worktree.discard(rescue=True)
        worktree.detach()
        snapshot = worktree.snapshot(None)
        if accounted_for and snapshot.tree == self.repo.resolve(f"{accounted_for}^{{tree}}"):
            self.repo.delete_ref(worktree.slot.lease)
        elif snapshot.paths or snapshot.head != snapshot.base or worktree.interrupted_rebase:
            worktree.save_snapshot(snapshot)
        if snapshot.stranded:
            return worktree.discard(rescue=True)
        return None

    def _choose_free(self, leases: Mapping[Worktree, str]) -> Worktree:
        """Choose an idle worktree, or else a new worktree with the lowest unused number."""
        for worktree, ref in leases.items():
            if not ref and not _has_legacy_name(worktree):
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


def _has_legacy_name(worktree: Worktree) -> bool:
    """An earlier release named worktrees by a bare number. Such a worktree serves its task, but is not reused."""
    return worktree.path.name.isdigit()
