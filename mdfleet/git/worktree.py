"""One linked worktree: checking a task's files out in it, and saving what the task did there.

The steps are in `worktree_checkout.py`, `worktree_repair.py` and `saved_work.py`.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from mdfleet.errors import is_transient
from mdfleet.git import admin_folder, phantoms, replay, saved_work, worktree_checkout, worktree_repair
from mdfleet.git.command import Git, GitError
from mdfleet.git.repository import Repository
from mdfleet.git.snapshot import Snapshot, file_digest, take_snapshot
from mdfleet.git.status import GitStatus
from mdfleet.git.worktree_folder import WorktreeFolder
from mdfleet.system.locks import Lock

T = TypeVar("T")

# These are the seconds to wait before each repair. A `git gc` that is still at work would undo it.
_REPAIR_DELAYS = (0, 0.05, 0.2, 0.5, 1.0, 2.0)

logger = logging.getLogger(__name__)


class Worktree(WorktreeFolder):
    """A worktree in a pool. It survives an agent that deletes the folder, its `.git` file or its index."""

    def __init__(self, repo: Repository, path: Path, pool_lock: Lock) -> None:
        super().__init__(repo, path, pool_lock)
        self._last_saved: dict[str, Snapshot] = {}  # The only key is the digest of the files at that time.

    @property
    def git(self) -> Git:
        """A git that acts on this worktree alone, never on an enclosing repository. `.git` is repaired first."""
        return worktree_repair.repaired_git(self)

    def open(self, tip: str) -> Path | None:
        """Give the task its files: as it left them, or else from its saved work, or else from `tip`.

        If git had forgotten the worktree, the old folder is rescued and its new path is returned.
        """
        self.sandbox_git.close()
        rescued = None
        if self.slot.base and self.intact:
            admin_folder.remove_locks(self.admin)
            worktree_repair.repair_head_and_index(self)
        else:
            saved_work.save_last_commit(self)
            if self.slot.base:
                rescued = self.discard(rescue=True)
            self._check_out_saved_work(tip)
        self.shelf.put_back(self.admin)
        return rescued

    def reset(self, commit: str, same_task: bool = False) -> None:
        """Leave only the files of `commit` and ignored files. The caller must have saved any work.

        With `same_task`, the files that the task has excluded stay too. A worktree that cannot be cleaned is rebuilt.
        """
        self.update_slot(base="")
        try:
            if not same_task:
                worktree_checkout.remove_sandbox_changes(self)
            worktree_checkout.check_out(self, commit, same_task)
        except (GitError, OSError) as error:
            if is_transient(error):
                raise
            logger.debug("%s could not be cleaned, so it is rebuilt", self.path, exc_info=True)
            self.rebuild(commit)

    def rebuild(self, commit: str) -> None:
        """Like `reset`, but in a new folder, so that no ignored file is left either."""
        self.discard()
        worktree_checkout.check_out(self, commit)

    def detach(self, only_from: str = "") -> None:
        """Detach HEAD, because nobody else can check out or delete a branch while it is checked out here.

        With `only_from`, HEAD is detached only if it points to that ref.
        """
        if not self.is_on_branch:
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
            with self.index.reliable(self.git) as git:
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
        return take_snapshot(self.repo, git, self.index, self.slot.base, tip, provided, self.sandbox_git.is_out)

    def save(self, tip: str | None) -> tuple[str, Snapshot]:
        """Save HEAD and all uncommitted files on the task's ref. Return the saved commit and the snapshot."""

        def save_once() -> tuple[str, Snapshot]:
            snapshot = self.snapshot(tip)
            return saved_work.save_snapshot(self, snapshot), snapshot

        survey = self.tidy()
        work, snapshot = self._retry_with_repairs(save_once)
        # Nobody works during the save, so the signatures need to show only the edits that come after it.
        self._last_saved = {survey.digest: snapshot} if survey.is_reliable else {}
        return work, snapshot

    def unchanged_since_save(self) -> Snapshot | None:
        """Return the snapshot of the last save if no file has changed since.

        This starts no git, and so cannot tell for a worktree that has its own installed dependencies.
        """
        if not self._last_saved:
            return None
        return self._last_saved.get(self.tidy().digest)

    def with_repairs(self, step: Callable[[], T]) -> T:
        """Run a step that reads the task's files. If git fails, repair the worktree and try again.

        Nobody may be working in the worktree.
        """
        self.tidy()
        return self._retry_with_repairs(step)

    def _retry_with_repairs(self, step: Callable[[], T]) -> T:
        for delay in _REPAIR_DELAYS:
            try:
                return step()
            except GitError as error:
                if is_transient(error):
                    raise
                logger.debug("%s is repaired after an error", self.path, exc_info=True)
                time.sleep(delay)
                worktree_repair.repair_head_and_index(self)
        return step()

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
