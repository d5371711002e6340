"""One linked worktree: filling it, and saving what was done in it."""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mdfleet.errors import MdfleetError
from mdfleet.git import git_crypt, git_settings, phantoms, replay, restore, submodules
from mdfleet.git.command import NO_HOOKS, Git, git_dir_of
from mdfleet.git.index import SPARE, SPARSE_PATTERNS, GitIndex, Health
from mdfleet.git.repository import Repository
from mdfleet.git.snapshot import Snapshot, Snapshots, digest
from mdfleet.git.status import GitStatus
from mdfleet.system import files
from mdfleet.system.locks import Lock

# What a killed or careless git user leaves in a worktree's administrative folder.
_LEFTOVERS = (
    "index.lock",
    "HEAD.lock",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "BISECT_LOG",
    "BISECT_START",
    "refs/bisect",
    "refs/worktree",
    "ORIG_HEAD",
    "REBASE_HEAD",
    SPARSE_PATTERNS,
)


@dataclass(frozen=True)
class Slot:
    """What is known of a worktree, kept in a file beside it."""

    lease: str = ""  # the ref of the task that has it
    base: str = ""  # the commit that the task started from; empty while the files are not the task's
    admin: str = ""
    copied: list[str] = field(default_factory=list)  # the files and links that `copy` and `link` put there
    made: dict[str, str] = field(default_factory=dict)  # what `setup` wrote that git does not ignore, with digests
    installed: list[str] = field(default_factory=list)  # and what it does ignore
    stamp: str = ""  # of the `setup` that last succeeded
    # In nanoseconds. With a file's change time, they tell whether this task's agent wrote it.
    leased_at: int = 0
    setup_times: list[tuple[int, int]] = field(default_factory=list)  # each start and end; 0 if it never ended


class Worktree:
    def __init__(self, repo: Repository, path: Path, lock: Lock) -> None:
        self.repo = repo
        self.path = path
        # For what belongs to this worktree but must not be in it. Whoever needs the folder creates it.
        self.private = path.with_name(f"{path.name}.private")
        self._lock = lock
        self._note = path.with_name(f"{path.name}.json")
        self.releasing = threading.Lock()
        self._slot: tuple[object, Slot] = None, Slot()
        self._known_index = GitIndex(Path())
        self._snapshots = Snapshots(repo)

    @property
    def slot(self) -> Slot:
        known, now = self._slot, files.signature(self._note)
        if known[0] != now:
            known = self._slot = now, files.read_as(self._note, Slot) or Slot()
        return known[1]

    def note(self, **changes: Any) -> None:
        if (slot := replace(self.slot, **changes)) != self.slot:
            files.atomic_write(self._note, json.dumps(vars(slot)))
            self._slot = None, Slot()

    @property
    def intact(self) -> bool:
        return self._registered and self.path.is_dir() and not self.path.is_symlink()

    @property
    def _registered(self) -> bool:
        """Whether the administrative folder is still ours. Once pruned, its name may go to another worktree."""
        admin = self.slot.admin
        return bool(admin) and _checkout_of(Path(admin)) == self.path

    @property
    def interrupted_rebase(self) -> str:
        """If a rebase is under way, the commit that it set out from."""
        notes = (Path(self.slot.admin, folder, "orig-head") for folder in ("rebase-merge", "rebase-apply"))
        return next(filter(None, map(files.read_text, notes)), "").strip() if self._registered else ""

    @property
    def git(self) -> Git:
        """Git that can act on this worktree alone, never on a repository that encloses it."""
        if not self.intact:
            raise MdfleetError(f"the worktree {self.path} is gone", "It is rebuilt from the saved work.")
        self._mend_link()
        return self._git

    @property
    def head(self) -> str | None:
        """The commit that is checked out, which git knows even if the folder is gone."""
        return self.repo.resolve(f"worktrees/{Path(self.slot.admin).name}/HEAD")

    @property
    def _git(self) -> Git:
        admin = Path(self.slot.admin)
        encryption = git_crypt.options(self.repo.root, admin)
        return Git(
            self.path, (*NO_HOOKS, *self._settings, *encryption, f"--git-dir={admin}", f"--work-tree={self.path}")
        )

    @property
    def _settings(self) -> tuple[str, ...]:
        return git_settings.for_worktrees_in(self.path.parent)

    @property
    def _index(self) -> GitIndex:
        admin = Path(self.slot.admin)
        if self._known_index.admin != admin:
            self._known_index = GitIndex(admin)
        return self._known_index

    def open(self, tip: str) -> Path | None:
        """Make the files the leaseholder's: as it left them, else from its saved work, else from `tip`.

        Returns where the folder was put aside, if git had forgotten it.
        """
        if self.slot.base and self.intact:
            self._clear("index.lock", "HEAD.lock")
            self._index.repair(self.git)
            return None
        self.save_last_commit()
        rescued = self.discard(rescue=True) if self.slot.base else None
        saved = self.repo.resolve(self.slot.lease)
        self.reset(saved or tip)
        parents = self.repo.git("rev-parse", f"{saved}^@").split() if saved else [tip]
        if saved:
            self.git("reset", "--quiet", "--soft", parents[-1])
        self.note(base=parents[0])
        return rescued

    def reset(self, commit: str) -> None:
        """Leave exactly `commit`, and ignored files. The caller has saved whatever was here."""
        self.note(base="")
        health = self._index.health(self.git) if self.intact else Health.LOST
        if health is Health.LOST:
            self._create(commit)
        admin = Path(self.slot.admin)
        self._clear(*_LEFTOVERS, *(name for name in files.names_in(admin) if name.startswith(SPARE)))
        new_keys = git_crypt.share_keys(self.repo.root, admin)
        changed = {os.path.basename(change.path) for change in self.repo.changes(self.head or commit, commit)}
        # A checkout leaves alone the files that the index has as they are, or is told to overlook.
        if health is Health.OVERLOOKS_FILES or new_keys or ".gitattributes" in changed:
            self._clear("index")
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._index.vouch()
        for _ in range(10):  # removing a stray .gitignore uncovers what it hid
            if ".gitignore" not in self.git("clean", "-ffd"):
                break
        submodules.update(self.path, self.repo.common_dir, self._settings)

    def detach(self, only_from: str = "") -> None:
        """Let go of the branch that is checked out here, which nobody else can check out or delete meanwhile."""
        on_branch = files.read_text(Path(self.slot.admin, "HEAD")).startswith("ref:")
        if on_branch and only_from in ("", self.git.maybe("symbolic-ref", "HEAD")):
            self.git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")

    def untouched(self) -> dict[str, str]:
        """What `setup` made and nobody has changed since. A file that was changed is work like any other."""
        return {path: known for path, known in self.slot.made.items() if self.digest(path) == known}

    def digest(self, path: str) -> str:
        return digest(self.path / path)

    def modified(self) -> bool:
        """Whether a tracked file has changed since it was checked out."""
        with self._index.trusted(self.git) as git:
            status = GitStatus.of_tracked(git)
            return bool(status.entries.keys() - phantoms.among(git, "HEAD", status.edited))

    def rebase(self, tip: str, title: str, shared: Sequence[str] = ()) -> list[str]:
        """Put the work so far on top of `tip`. Returns the files that are left with conflicts."""
        work, snapshot = self.save(tip)
        if snapshot.base == tip or snapshot.stranded or self.interrupted_rebase:
            return []
        self.reset(tip)
        conflicts = []
        if snapshot.paths:
            conflicts = replay.pick(self.git, work)
            if conflicts and shared:
                conflicts = replay.settle(self.git, conflicts, self.repo.apply(work, tip, shared))
            if not conflicts:
                self.git("reset", "--quiet", "--soft", self.repo.scratch_commit(self.git("write-tree"), [tip], title))
        self.note(base=tip)
        return conflicts

    def save(self, tip: str | None) -> tuple[str, Snapshot]:
        """Keep HEAD and all uncommitted files on the leaseholder's ref."""
        snapshot = self.snapshot(tip)
        return self.keep(snapshot), snapshot

    def keep(self, snapshot: Snapshot) -> str:
        parents = [snapshot.base, *filter(None, [self.interrupted_rebase]), snapshot.head]
        work = self.repo.scratch_commit(snapshot.tree, parents, "Work saved by mdfleet")
        self.repo.set_ref(self.slot.lease, work)
        return work

    def snapshot(self, tip: str | None) -> Snapshot:
        """Reads the worktree without changing it, so an agent may be at work meanwhile."""
        git = self.git  # first, since it may restore files
        private = {*self.slot.copied, *self.untouched()}
        return self._snapshots.take(git, self._index, self.slot.base, tip, private)

    def discard(self, rescue: bool = False) -> Path | None:
        """Take the folder away; with `rescue`, to where a person can still get at it. The lease stays."""
        self.note(base="")
        rescued = self._rescue(self.path) if rescue and os.path.lexists(self.path) else None
        admin = Path(self.slot.admin)
        if rescued and self._registered and (admin / "modules").is_dir():
            shutil.move(admin / "modules", rescued.with_name(f"{rescued.name}-modules"))
        files.remove(self.path)
        files.remove(self.private)
        with self._lock:  # not `worktree prune`, which would also drop the user's own missing worktrees
            if self._registered:
                files.remove(admin)
        self.note(admin="", copied=[], made={}, installed=[], stamp="")
        return rescued

    def forget(self) -> None:
        self._note.unlink(missing_ok=True)

    def _create(self, commit: str) -> None:
        self.discard(rescue=not self.intact)
        add = ("worktree", "add", "--quiet", "-f", "-f", "--detach", "--no-checkout", str(self.path), commit)
        with self._lock:
            drop_half_made(self.repo, self.path.parent)
            try:
                self.repo.git(*git_settings.ACCURATE, *add)
            except MdfleetError:
                drop_half_made(self.repo, self.path.parent)
                raise
        self.note(admin=str(git_dir_of(self.path)))

    def _mend_link(self) -> None:
        """Without its own `.git`, an agent's git would act on whatever repository it finds instead."""
        link = self.path / ".git"
        if not link.is_symlink() and git_dir_of(self.path) == Path(self.slot.admin):
            return
        if link.is_dir() and not link.is_symlink():
            self._rescue(link)
        restored = self._restore_files()  # before the link, whose absence says that this is still to do
        files.atomic_write(link, os.fsencode(f"gitdir: {self.slot.admin}\n"))
        submodules.update(self.path, self.repo.common_dir, self._settings, only=restored)

    def _restore_files(self) -> list[str]:
        """If the task's files were deleted along with `.git`, put them back as they were last saved or committed."""
        if not self.slot.base:
            return []
        latest = self._unsaved_commit() or self.repo.resolve(self.slot.lease) or self.slot.base
        with self._index.empty(self._git) as git:
            restored = restore.missing_files(git, latest)
        if restored:
            self.save_last_commit()
        return restored

    def _unsaved_commit(self) -> str | None:
        head = self.head
        if head and not self.repo.is_ancestor(head, self.repo.resolve(self.slot.lease) or self.slot.base):
            return head
        return None

    def save_last_commit(self) -> None:
        """The folder has vanished, but git may still know what was last committed in it."""
        if not (self.slot.base and self._registered):
            return
        head = self._unsaved_commit()
        saved = self.repo.resolve(self.slot.lease)
        if head:
            if saved:
                self.repo.set_ref(f"{self.slot.lease}-{saved[:8]}", saved)
            self.keep(Snapshot(f"{head}^{{tree}}", head, self.slot.base, [], []))

    def _clear(self, *names: str) -> None:
        admin = self.slot.admin
        for name in names:
            if os.path.lexists(f"{admin}/{name}"):
                files.remove(Path(admin, name))

    def _rescue(self, path: Path) -> Path:
        shelter = self.path.parent / "rescued" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        shelter.parent.mkdir(exist_ok=True)
        os.rename(path, shelter)
        return shelter


def drop_half_made(repo: Repository, pool: Path) -> None:
    """Unregister what a killed `worktree add` began in `pool`, whose lock the caller holds.

    Such a one stays locked against pruning, and can make every git command that lists worktrees fail.
    """
    for name in files.names_in(admins := repo.common_dir / "worktrees"):
        half_made = os.path.exists(f"{admins}/{name}/locked") and not os.path.exists(f"{admins}/{name}/index")
        if half_made and (checkout := _checkout_of(admins / name)) and checkout.parent == pool:
            files.remove(admins / name)


def _checkout_of(admin: Path) -> Path | None:
    """The worktree that an administrative folder links back to."""
    back_link = files.read_text(admin / "gitdir").strip()
    return Path(os.path.normpath(admin / back_link)).parent if back_link else None
