"""One linked worktree: filling it, and saving what was done in it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mdfleet.errors import MdfleetError
from mdfleet.repo import submodules
from mdfleet.repo.git import NO_HOOKS, OWN_IDENTITY, Git, nul_separated
from mdfleet.repo.repository import Repository
from mdfleet.repo.status import Status
from mdfleet.repo.trees import GITLINK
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
)
_SPARE = "index.mdfleet-"  # begins the name of each copy of the index
# What merely running or looking at the code leaves behind. It is no work, even where git does not ignore it.
_LITTER = re.compile(r"(?:^|/)(?:__pycache__/[^/]*\.pyc|\.DS_Store)$")
_FEW_FILES = 50


@dataclass(frozen=True)
class Slot:
    """What is known of a worktree, kept in a file beside it."""

    lease: str = ""  # the ref of the task that has it
    base: str = ""  # the commit that the task started from; empty while the files are not the task's
    admin: str = ""
    copied: list[str] = field(default_factory=list)
    made: dict[str, str] = field(default_factory=dict)  # what `setup` wrote that git does not ignore, with digests
    installed: list[str] = field(default_factory=list)  # and what it does ignore
    stamp: str = ""  # of the `setup` that last succeeded


@dataclass(frozen=True)
class Snapshot:
    """A worktree's contents. `stranded` is what git cannot hold: nested repositories and work in submodules."""

    tree: str
    head: str
    base: str
    paths: list[str]
    stranded: list[str]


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
        self._sound_index: object = None  # its signature after our own checkout
        self._last_tree: tuple[object, str] = None, ""  # and what it was made from

    @property
    def slot(self) -> Slot:
        known, now = self._slot, files.signature(self._note)
        if known[0] != now:
            known = self._slot = now, files.read_as(self._note, Slot) or Slot()
        return known[1]

    def note(self, **changes: Any) -> None:
        if (slot := replace(self.slot, **changes)) != self.slot:
            files.publish(self._note, json.dumps(vars(slot)))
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
        return Git(self.path, (*NO_HOOKS, f"--git-dir={self.slot.admin}", f"--work-tree={self.path}"))

    def open(self, tip: str) -> Path | None:
        """Make the files the leaseholder's: as it left them, else from its saved work, else from `tip`.

        Returns where the folder was put aside, if git had forgotten it.
        """
        if self.slot.base and self.intact:
            self._clear("index.lock", "HEAD.lock")
            self._mend_link()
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
        if not self.intact or self._bent():
            self._create(commit)
        self._clear(*_LEFTOVERS, *(name for name in files.names_in(Path(self.slot.admin)) if name.startswith(_SPARE)))
        self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._sound_index = files.signature(f"{self.slot.admin}/index")
        for _ in range(10):  # removing a stray .gitignore uncovers what it hid
            if ".gitignore" not in self.git("clean", "-ffd"):
                break
        submodules.update(self.path, self.repo.common_dir)

    def detach(self, only_from: str = "") -> None:
        """Let go of the branch that is checked out here, which nobody else can check out or delete meanwhile."""
        on_branch = files.read_text(Path(self.slot.admin, "HEAD")).startswith("ref:")
        if on_branch and only_from in ("", self.git.maybe("symbolic-ref", "HEAD")):
            self.git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")

    def untouched(self) -> dict[str, str]:
        """What `setup` made and nobody has changed since. A file that was changed is work like any other."""
        return {path: digest for path, digest in self.slot.made.items() if self.digest(path) == digest}

    def digest(self, path: str) -> str:
        if not (self.path / path).is_file():
            return ""
        with (self.path / path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def modified(self) -> bool:
        return bool(self.git("status", "--porcelain", "--untracked-files=no"))

    def rebase(self, tip: str, title: str) -> list[str]:
        """Put the work so far on top of `tip`. Returns the files that are left with conflicts."""
        work, snapshot = self.save(tip)
        if snapshot.base == tip or snapshot.stranded or self.interrupted_rebase:
            return []
        self.reset(tip)
        conflicts = []
        if snapshot.paths:
            picked = self.git.attempt(
                "-c", "rerere.enabled=false", "cherry-pick", "-n", "-m", "1", work, env=OWN_IDENTITY
            )
            conflicts = self.git.fields("diff", "-z", "--name-only", "--diff-filter=U")
            if picked.code and not conflicts:
                raise MdfleetError(f"the work could not be moved onto the target:\n{picked.err}")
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
        git, private = self.git, {*self.slot.copied, *self.untouched()}
        status = Status.of(git)
        head, untracked = status.head or self.slot.base, status.untracked
        base = self._base(head, tip)
        stranded = status.dirty_submodules + [path for path in untracked if path.endswith("/") and path not in private]
        left_out = {*stranded, *private.intersection(untracked), *filter(_LITTER.search, untracked)}
        marks = self._marks(status)
        made_from, tree = self._last_tree
        # No ref may hold the last tree, and then a `git gc` can have pruned it.
        if marks is None or made_from != (status, marks, base, private) or not self.repo.resolve(tree):
            tree = self._write_tree(git, base, left_out if status.entries else None, private)
            taken_in = {change.path for change in self.repo.changes(head, tree)}
            if taken_in - private == status.entries.keys() - left_out - private:  # or files changed after `status`
                self._last_tree = (status, marks, base, private), tree
        changes = self.repo.changes(base, tree)
        links = [change for change in changes if change.mode == GITLINK]
        stranded += [link.path for link in links if not submodules.published(self.path, link.path, link.blob)]
        return Snapshot(tree, head, base, [change.path for change in changes], stranded)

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
        with self._lock:  # the user's sparse checkout is not inherited: a check must see the whole commit
            drop_half_made(self.repo, self.path.parent)
            try:
                self.repo.git("-c", "core.sparseCheckout=false", *add)
            except MdfleetError:
                drop_half_made(self.repo, self.path.parent)
                raise
        self.note(admin=self._linked_to())

    def _linked_to(self) -> str:
        link = files.read_text(self.path / ".git").removeprefix("gitdir:").strip()
        return os.path.realpath(self.path / link.replace("\0", ""))

    def _mend_link(self) -> None:
        """Without its own `.git`, an agent's git would act on whatever repository it finds instead."""
        link = self.path / ".git"
        if link.is_symlink() or self._linked_to() != self.slot.admin:
            if link.is_dir() and not link.is_symlink():
                self._rescue(link)
            files.publish(link, os.fsencode(f"gitdir: {self.slot.admin}\n"))

    def _bent(self) -> bool:
        """Whether the index is damaged, or makes git overlook some files. A checkout would undo neither."""
        if self._sound_index and self._sound_index == files.signature(f"{self.slot.admin}/index"):
            return False
        listed = self.git.maybe("ls-files", "-z", "-v")
        return listed is None or any(not entry.startswith(("H", "M")) for entry in listed.split("\0")[:-1])

    def _marks(self, status: Status) -> list[object] | None:
        """Stands for the contents of what differs from HEAD. None if git would be quicker to read them again."""
        paths = (self.path / path for path in status.entries)
        if len(status.entries) > _FEW_FILES or any(path.is_symlink() or path.is_dir() for path in paths):
            return None
        with contextlib.suppress(OSError):
            return [(files.signature(self.path / path), self.digest(path)) for path in status.entries]
        return None

    def _write_tree(self, git: Git, base: str, left_out: set[str] | None, private: set[str]) -> str:
        """The files as a tree. `left_out` is None if the index has it all. What is `private` stays as in `base`."""
        with self._spare_index() as env:
            if left_out is not None:
                pathspec = nul_separated([".", *(f":(exclude,literal){path}" for path in left_out)])
                git("add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspec, env=env)
            tree = git("write-tree", env=env)
            if leaked := private and private.intersection(change.path for change in self.repo.changes(base, tree)):
                unstage = ("reset", "--quiet", base, "--pathspec-from-file=-", "--pathspec-file-nul")
                git("--literal-pathspecs", *unstage, stdin=nul_separated(leaked), env=env)
                tree = git("write-tree", env=env)
        return tree

    def _base(self, head: str, tip: str | None) -> str:
        """Where the work begins, which moves if the agent merged or rebased by itself."""
        start = self.slot.base
        heads = [head, *files.read_text(Path(self.slot.admin, "MERGE_HEAD")).split()]
        common = tip and heads != [start] and self.repo.git.maybe("merge-base", tip, *heads)
        if not common or common == start:
            return start
        rewritten = self.repo.is_ancestor(start, head) and not self.repo.is_ancestor(start, common)
        return start if rewritten else common

    def save_last_commit(self) -> None:
        """The folder has vanished, but git may still know what was last committed in it."""
        if not (self.slot.base and self._registered):
            return
        head = self.repo.resolve(f"worktrees/{Path(self.slot.admin).name}/HEAD")
        saved = self.repo.resolve(self.slot.lease)
        if head and not self.repo.is_ancestor(head, saved or self.slot.base):
            if saved:
                self.repo.set_ref(f"{self.slot.lease}-{saved[:8]}", saved)
            self.keep(Snapshot(f"{head}^{{tree}}", head, self.slot.base, [], []))

    @contextlib.contextmanager
    def _spare_index(self) -> Iterator[dict[str, str]]:
        spare = Path(self.slot.admin, f"{_SPARE}{os.urandom(4).hex()}")
        try:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(Path(self.slot.admin, "index"), spare)
            yield {"GIT_INDEX_FILE": str(spare)}
        finally:
            spare.unlink(missing_ok=True)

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
