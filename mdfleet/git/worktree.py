"""One linked worktree: checking a task's files out in it, and saving what the task did there."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git import admin_folder, config_overrides, git_crypt, phantoms, pruned, replay, restore, submodules
from mdfleet.git.command import NO_HOOKS, Git, GitError, git_dir_of
from mdfleet.git.index import GitIndex, IndexHealth
from mdfleet.git.repository import Repository
from mdfleet.git.sandbox_git import SandboxGit
from mdfleet.git.shelf import Shelf
from mdfleet.git.slot import Slot
from mdfleet.git.snapshot import Snapshot, Snapshotter, file_digest
from mdfleet.git.status import GitStatus
from mdfleet.system import files, folders
from mdfleet.system.locks import Lock

T = TypeVar("T")

_MAX_CLEAN_PASSES = 10
_VALID_HEAD = re.compile(r"ref: |[0-9a-f]{40}")
# These are the seconds to wait before each repair. A `git gc` that is still at work would undo it.
_REPAIR_DELAYS = (0, 0.05, 0.2, 0.5, 1.0, 2.0)

logger = logging.getLogger(__name__)


class Worktree:
    """A worktree in a pool. It survives an agent that deletes the folder, its `.git` file or its index."""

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
        self._snapshotter = Snapshotter(repo)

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

    @property
    def intact(self) -> bool:
        """Whether the folder exists and git knows it as this worktree."""
        return self._is_registered and self.path.is_dir() and not self.path.is_symlink()

    @property
    def interrupted_rebase(self) -> str:
        """The commit that a rebase in progress started from, or an empty string."""
        if not self._is_registered:
            return ""
        return admin_folder.rebase_start(self._admin)

    @property
    def is_merging(self) -> bool:
        return (self._admin / "MERGE_HEAD").exists()

    @property
    def last_used(self) -> int:
        """When git last wrote the index, in nanoseconds, or 0."""
        _, _, modified, _ = files.signature(self._index.file) or (0, 0, 0, 0)
        return modified

    @property
    def head(self) -> str | None:
        """The commit that is checked out. Git knows the commit even if the folder is gone."""
        return self.repo.resolve(f"worktrees/{self._admin.name}/HEAD")

    @property
    def git(self) -> Git:
        """A git that acts on this worktree alone, never on an enclosing repository. `.git` is repaired first."""
        if not self.intact:
            raise MdfleetError(f"the worktree {self.path} is gone", "It is rebuilt from the saved work.")
        self._repair_git_file()
        return self._unchecked_git()

    @property
    def sandbox_git(self) -> SandboxGit:
        return SandboxGit(self.repo.common_dir, self._admin, self.path, self.sandbox)

    def open(self, tip: str) -> Path | None:
        """Give the task its files: as it left them, or else from its saved work, or else from `tip`.

        If git had forgotten the worktree, the old folder is rescued and its new path is returned.
        """
        self.sandbox_git.close()
        rescued = None
        if self.slot.base and self.intact:
            admin_folder.remove_locks(self._admin)
            self._repair()
        else:
            self.save_last_commit()
            if self.slot.base:
                rescued = self.discard(rescue=True)
            self._check_out_saved_work(tip)
        self.shelf.put_back(self._admin)
        return rescued

    def reset(self, commit: str, same_task: bool = False) -> None:
        """Leave only the files of `commit` and ignored files. The caller must have saved any work.

        With `same_task`, the files that the task has excluded stay too. A worktree that cannot be cleaned is rebuilt.
        """
        self.update_slot(base="")
        try:
            if not same_task:
                self._remove_sandbox_changes()
            self._check_out(commit, same_task)
        except (GitError, OSError) as error:
            if is_transient(error):
                raise
            logger.debug("%s could not be cleaned, so it is rebuilt", self.path, exc_info=True)
            self.rebuild(commit)

    def rebuild(self, commit: str) -> None:
        """Like `reset`, but in a new folder, so that no ignored file is left either."""
        self.discard()
        self._check_out(commit)

    def detach(self, only_from: str = "") -> None:
        """Detach HEAD, because nobody else can check out or delete a branch while it is checked out here.

        With `only_from`, HEAD is detached only if it points to that ref.
        """
        if not files.read_text(self._admin / "HEAD").startswith("ref:"):
            return
        if not only_from or only_from == self.git.maybe("symbolic-ref", "HEAD"):
            self.git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")

    def unchanged_setup_files(self) -> dict[str, str]:
        """Return the files that `setup` made and nobody has changed. A changed file counts as work."""
        return {path: digest for path, digest in self.slot.made.items() if file_digest(self.path / path) == digest}

    def modified(self) -> bool:
        """Whether a tracked file has changed since it was checked out, or git can no longer tell."""
        self.tidy()
        try:
            with self._index.reliable(self.git) as git:
                status = GitStatus.of(git, untracked=False)
                return bool(status.entries.keys() - phantoms.find(git, "HEAD", status.edited))
        except GitError:
            logger.debug("git cannot read %s", self.path, exc_info=True)
            return True

    def rebase(self, tip: str, title: str, shared: Sequence[str] = ()) -> list[str]:
        """Put the work so far on top of `tip`. Return the files that are left with conflicts."""
        work, snapshot = self.save(tip)
        if snapshot.base == tip or snapshot.stranded or self.interrupted_rebase:
            return []
        self.reset(tip, same_task=True)
        conflicts = []
        if snapshot.paths:
            conflicts = replay.cherry_pick(self.git, work)
            if conflicts and shared:
                conflicts = replay.resolve_from(self.git, conflicts, self.repo.apply(work, tip, shared))
            if not conflicts:
                commit = self.repo.scratch_commit(self.git("write-tree"), [tip], title)
                self.git("reset", "--quiet", "--soft", commit)
        self.update_slot(base=tip)
        return conflicts

    def replace_work(self, work: str) -> None:
        """Give the worktree the files of another piece of work. The caller has put that on the task's ref."""
        base = self.repo.object_id(f"{work}^")
        self.reset(work, same_task=True)
        self.git("reset", "--quiet", "--soft", base)
        self.update_slot(base=base)

    def snapshot(self, tip: str | None, leave_out: Iterable[str] = ()) -> Snapshot:
        """Read the worktree without changing it, so an agent may be working meanwhile."""
        git = self.git  # Repairing `.git` may restore files, so it must come before the files are read.
        provided = {*self.slot.copied, *self.unchanged_setup_files(), *leave_out}
        return self._snapshotter.take(git, self._index, self.slot.base, tip, provided, self.sandbox_git.is_out)

    def save(self, tip: str | None) -> tuple[str, Snapshot]:
        """Save HEAD and all uncommitted files on the task's ref. Return the saved commit and the snapshot."""

        def save_once() -> tuple[str, Snapshot]:
            snapshot = self.snapshot(tip)
            return self.save_snapshot(snapshot), snapshot

        return self.with_repairs(save_once)

    def with_repairs(self, step: Callable[[], T]) -> T:
        """Run a step that reads the task's files. If git fails, repair the worktree and try again.

        Nobody may be working in the worktree.
        """
        self.tidy()
        for delay in _REPAIR_DELAYS:
            try:
                return step()
            except GitError as error:
                if is_transient(error):
                    raise
                logger.debug("%s is repaired after an error", self.path, exc_info=True)
                time.sleep(delay)
                self._snapshotter = Snapshotter(self.repo)  # The tree that it remembers may have lost objects.
                self._repair()
        return step()

    def tidy(self) -> list[str]:
        """Apply `folders.tidy` to all of the worktree's folders. Return the worktree's read-only files."""
        self.sandbox_git.close()
        folders.tidy(self.private)
        if self.slot.admin:
            folders.tidy(self._admin)
        return folders.tidy(self.path)

    def save_snapshot(self, snapshot: Snapshot) -> str:
        """Commit a snapshot to the task's ref. The first parent is the base, and the last parent is HEAD."""
        parents = [snapshot.base, snapshot.head]
        rebase_start = self.interrupted_rebase
        if rebase_start:
            parents.insert(1, rebase_start)
        work = self.repo.scratch_commit(snapshot.tree, parents, "Work saved by mdfleet")
        self.repo.set_ref(self.slot.lease, work)
        pruned.secure(self.repo, snapshot.base, work)
        return work

    def save_last_commit(self) -> None:
        """Save the last commit made in a folder that has vanished. Work that was saved before gets a ref of its own."""
        if not self.slot.base or not self._is_registered:
            return
        head = self._unsaved_commit()
        if not head:
            return
        saved = self.repo.resolve(self.slot.lease)
        if saved:
            self.repo.set_ref(f"{self.slot.lease}-{saved[:8]}", saved)
        self.save_snapshot(Snapshot(f"{head}^{{tree}}", head, self.slot.base, paths=[], stranded=[]))

    def discard(self, rescue: bool = False) -> Path | None:
        """Delete the folder, or with `rescue` move it to where the user can get at it. The lease stays."""
        self.update_slot(base="")
        rescued = None
        if rescue and os.path.lexists(self.path):
            rescued = self._rescue(self.path)
            modules = self._admin / "modules"
            if self._is_registered and modules.is_dir():
                shutil.move(modules, rescued.with_name(f"{rescued.name}-modules"))
        folders.delete(self.path, self.path.parent)
        folders.delete(self.private, self.path.parent)
        folders.delete(self.sandbox, self.path.parent)
        # `git worktree prune` would also unregister the user's own missing worktrees.
        with self._pool_lock:
            if self._is_registered:
                files.remove(self._admin)
        self.update_slot(admin="", copied=[], made={}, installed=[], stamp="", sandboxed=False, shown=[])
        return rescued

    def delete_slot(self) -> None:
        self._slot_file.unlink(missing_ok=True)
        self.use_lock.path.unlink(missing_ok=True)

    @property
    def _admin(self) -> Path:
        return Path(self.slot.admin)

    @property
    def _is_registered(self) -> bool:
        """Whether the administrative folder is still this worktree's. After a prune, git may reuse its name."""
        admin = self.slot.admin
        return bool(admin) and admin_folder.worktree_of(Path(admin)) == self.path

    @property
    def _config(self) -> tuple[str, ...]:
        return config_overrides.for_worktrees_in(self.path.parent)

    @property
    def _index(self) -> GitIndex:
        admin = self._admin
        if self._cached_index.admin != admin:
            self._cached_index = GitIndex(admin)
        return self._cached_index

    def _unchecked_git(self) -> Git:
        """Like `git`, but without repairing `.git` first."""
        admin = self._admin
        encryption = git_crypt.filter_options(self.repo.root, admin)
        location = (f"--git-dir={admin}", f"--work-tree={self.path}")
        return Git(self.path, (*NO_HOOKS, *self._config, *encryption, *admin_folder.exclude_options(admin), *location))

    def _check_out(self, commit: str, same_task: bool = False) -> None:
        read_only = self.tidy()
        health = self._index.health(self.git) if self.intact else IndexHealth.LOST
        is_new = health is IndexHealth.LOST
        if is_new:
            self._create(commit)
        elif read_only:  # Git does not record this mode, so the checkout could leave such a file as it is.
            for name in set(read_only).intersection(self.git.fields("ls-files", "-z")):
                files.remove(self.path / name)
        admin_folder.remove_leftovers(self._admin)
        if not same_task:
            admin_folder.remove_excludes(self._admin)
        keys_changed = git_crypt.share_keys(self.repo.root, self._admin)
        # A checkout skips the files that the index lists as current or as flagged. Without an index it writes them all.
        if health is IndexHealth.SKIPS_FILES or keys_changed or self._has_other_attributes(commit):
            files.remove(self._index.file)
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._index.mark_good()
        if not is_new:
            self._remove_untracked()
        submodules.update(self.path, self.repo.common_dir, self._config)

    def _remove_sandbox_changes(self) -> None:
        """Forget what the last task or check changed in the folders that its sandbox showed."""
        for folder in [self.path / name for name in self.slot.shown]:
            if not folders.passes_through_symlink(folder.parent) and folder.parent.is_dir():
                files.remove(folder)
        if self.sandbox_writes.exists():
            folders.delete_soon(self.sandbox_writes, self.path.parent)

    def _repair(self) -> None:
        """Make git work again in a worktree whose index or HEAD is damaged."""
        if not _VALID_HEAD.match(files.read_text(self._admin / "HEAD")):  # A power cut can leave the file empty.
            files.atomic_write(self._admin / "HEAD", f"{self.slot.base}\n")
        git = self.git
        pruned.forget_missing_objects(git, self._admin, self.slot.base)
        self._index.repair(git)

    def _create(self, commit: str) -> None:
        self.discard(rescue=not self.slot.admin)  # A folder of which the slot knows nothing may hold anyone's work.
        with self._pool_lock:
            admin = admin_folder.register(self.repo, self.path, commit)
        self.update_slot(admin=str(admin))

    def _remove_untracked(self) -> None:
        for _ in range(_MAX_CLEAN_PASSES):  # Removing a stray .gitignore uncovers the files that it hid.
            if ".gitignore" not in self.git("clean", "-ffd"):
                return

    def _check_out_saved_work(self, tip: str) -> None:
        saved = self.repo.resolve(self.slot.lease)
        if not saved:
            self.reset(tip)
            self.update_slot(base=tip)
            return
        self.reset(saved)
        parents = self.repo.git("rev-parse", f"{saved}^@").split()
        self.git("reset", "--quiet", "--soft", parents[-1])
        self.update_slot(base=parents[0])

    def _has_other_attributes(self, commit: str) -> bool:
        changes = self.repo.changes(self.head or commit, commit)
        return any(os.path.basename(change.path) == ".gitattributes" for change in changes)

    def _repair_git_file(self) -> None:
        """Without the worktree's `.git` file, an agent's git would act on whatever repository it finds instead."""
        git_file = self.path / ".git"
        if not git_file.is_symlink():
            if git_dir_of(self.path) == self._admin:
                return
            if git_file.is_dir() and self.slot.base:
                self._rescue(git_file)
        files.remove(git_file)
        # The files come back first, so that after a crash the missing `.git` shows that the repair is unfinished.
        restored = self._restore_files()
        files.atomic_write(git_file, os.fsencode(f"gitdir: {self.slot.admin}\n"))
        submodules.update(self.path, self.repo.common_dir, self._config, only=restored)

    def _restore_files(self) -> list[str]:
        """If the task's files were deleted along with `.git`, restore them as they were last saved or committed."""
        if not self.slot.base:
            return []
        latest = self._unsaved_commit() or self._last_saved_commit()
        restored = restore.restore_if_wiped(self._unchecked_git(), latest)
        if restored:
            self.save_last_commit()
        return restored

    def _last_saved_commit(self) -> str:
        return self.repo.resolve(self.slot.lease) or self.slot.base

    def _unsaved_commit(self) -> str | None:
        head = self.head
        if head and not self.repo.is_ancestor(head, self._last_saved_commit()):
            return head
        return None

    def _rescue(self, path: Path) -> Path:
        return folders.move_into(path, self.path.parent / "rescued")
