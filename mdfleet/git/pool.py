"""A repository's worktrees, lent to one task at a time and reused when it has finished."""

from __future__ import annotations

import itertools
import re
import time
from pathlib import Path

from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.locks import Lock


class Pool:
    """One lock covers leases and git's worktree administration, for all queues that use the repository."""

    def __init__(self, root: str, home: Path) -> None:
        self.repo = Repository(root)
        self.folder = home / "worktrees" / files.short_key(self.repo.root)
        self.lock = Lock(self.folder / "lock")
        # Tools such as docker compose name a project after its folder, so each name ends in the repository's key.
        self._suffix = f"-{self.folder.name.lower()}"
        self._numbered: dict[str, Worktree] = {}
        self._lent: dict[str, Worktree] = {}  # where each ref was last found, to spare looking at every slot

    def named(self, name: str) -> Worktree:
        """A worktree that is never lent to a task. `name` is of lower-case letters, digits and hyphens."""
        if (self.folder / f"{name}.json").exists():  # left by a release whose names had no suffix
            outdated = self._at(name)
            outdated.discard()
            outdated.forget()
        return self._at(name + self._suffix)

    def find(self, ref: str) -> Worktree | None:
        if (likely := self._lent.get(ref)) and likely.slot.lease == ref:
            return likely
        self._lent = lent = {lease: worktree for worktree in self._all() if (lease := worktree.slot.lease)}
        return lent.get(ref)  # another thread may have put an older view in its place already

    def lease(self, ref: str) -> Worktree:
        """The worktree of the task that keeps its work on `ref`: the same path for as long as it is unfinished."""
        with self.lock:
            leases = {worktree: worktree.slot.lease for worktree in self._all()}
            self._lent = lent = {lease: worktree for worktree, lease in leases.items() if lease}
            if mine := lent.get(ref):
                return mine
            idle = (worktree for worktree, lease in leases.items() if not lease and not _is_outdated(worktree))
            numbered = (self._number(f"{number}{self._suffix}") for number in itertools.count(1))
            new = (worktree for worktree in numbered if worktree not in leases)
            self._lent[ref] = chosen = next(itertools.chain(idle, new))
            chosen.note(lease=ref, base="", leased_at=time.time_ns(), setup_times=[])
            return chosen

    def release(self, ref: str, accounted_for: str = "") -> Path | None:
        """Take a worktree back, saving its contents unless they are those of the commit `accounted_for`.

        Returns where the folder was put aside, if it held something that git cannot save.
        """
        if not (worktree := self.find(ref)):
            return None
        with worktree.releasing:
            if worktree.slot.lease != ref:  # another thread has taken it back meanwhile
                return None
            rescued = self._save(worktree, accounted_for)
            with self.lock:
                if worktree.slot.lease == ref:
                    worktree.note(lease="", base="")
        return rescued

    def evict(self, ref: str) -> None:
        """Free the disk space of an unfinished task. Its path stays its own, and is rebuilt when it runs again."""
        worktree = self.find(ref)
        if worktree and worktree.intact and worktree.slot.base and not worktree.interrupted_rebase:
            _, snapshot = worktree.save(None)
            if not snapshot.stranded:
                worktree.discard()

    def trim(self, keep: int) -> None:
        """Delete idle worktrees beyond `keep`."""
        with self.lock:
            idle = [worktree for worktree in self._all() if not worktree.slot.lease]
            kept = [worktree for worktree in idle if not _is_outdated(worktree)][:keep]
            for worktree in idle:
                if worktree not in kept:
                    worktree.discard()
                    worktree.forget()

    def _save(self, worktree: Worktree, accounted_for: str) -> Path | None:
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
            worktree.keep(snapshot)
        return worktree.discard(rescue=True) if snapshot.stranded else None

    def _all(self) -> list[Worktree]:
        notes = (re.fullmatch(rf"((\d+)(?:{self._suffix})?)\.json", name) for name in files.names_in(self.folder))
        found = sorted((int(note[2]), note[1]) for note in notes if note)
        return [self._number(name) for _, name in found]

    def _number(self, name: str) -> Worktree:
        return self._numbered.get(name) or self._numbered.setdefault(name, self._at(name))

    def _at(self, name: str) -> Worktree:
        self.folder.mkdir(parents=True, exist_ok=True)
        return Worktree(self.repo, self.folder / name, self.lock)


def _is_outdated(worktree: Worktree) -> bool:
    """An earlier release named worktrees by a bare number. Such a one serves its task to the end, and no other."""
    return worktree.path.name.isdigit()
