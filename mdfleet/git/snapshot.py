"""Reading what a task has done in its worktree. It changes nothing there, so an agent may be at work meanwhile."""

from __future__ import annotations

import contextlib
import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet.git import submodules
from mdfleet.git.command import Git
from mdfleet.git.index import GitIndex
from mdfleet.git.repository import Repository
from mdfleet.git.staging import Staging
from mdfleet.git.status import GitStatus
from mdfleet.git.trees import GITLINK
from mdfleet.system import files

# What merely running or looking at the code leaves behind. It is no work, even where git does not ignore it.
_LITTER = re.compile(r"(?:^|/)(?:__pycache__/[^/]*\.pyc|\.DS_Store)$")
_FEW_FILES = 50


@dataclass(frozen=True)
class Snapshot:
    """A worktree's contents. `stranded` is what git cannot hold: nested repositories and work in submodules."""

    tree: str
    head: str
    base: str
    paths: list[str]
    stranded: list[str]
    ignored: list[str] = field(default_factory=list)  # all that git ignores there, whoever made it


class Snapshots:
    """Takes one worktree's snapshots, and writes no new tree while nothing has changed."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._last_tree: tuple[object, str] = None, ""  # and what it was made from

    def take(self, git: Git, index: GitIndex, start: str, tip: str | None, private: set[str]) -> Snapshot:
        """`start` is the commit that the task started from. The `private` files are no part of its work."""
        repo = self._repo
        with index.trusted(git) as git:
            status = GitStatus.of(git)
            head, untracked = status.head or start, status.untracked
            base = self._base(index.admin, start, head, tip)
            nested = [path for path in untracked if path.endswith("/") and path not in private]
            stranded = status.dirty_submodules + nested
            left_out = {*stranded, *private.intersection(untracked), *filter(_LITTER.search, untracked)}
            marks = _marks(git.folder, status)
            made_from, tree = self._last_tree
            # No ref may hold the last tree, and then a `git gc` can have pruned it.
            if marks is None or made_from != (status, marks, base, private) or not repo.resolve(tree):
                with index.copy(git) as spare:
                    tree = Staging(repo, spare, status, base).write_tree(left_out, private)
                taken_in = {change.path for change in repo.changes(head, tree)}
                if taken_in - private == status.entries.keys() - left_out - private:  # or files changed after `status`
                    self._last_tree = (status, marks, base, private), tree
        changes = repo.changes(base, tree)
        links = [change for change in changes if change.mode == GITLINK]
        stranded += [link.path for link in links if not submodules.published(git.folder, link.path, link.blob)]
        return Snapshot(tree, head, base, [change.path for change in changes], stranded, status.ignored)

    def _base(self, admin: Path, start: str, head: str, tip: str | None) -> str:
        """Where the work begins, which moves if the agent merged or rebased by itself."""
        heads = [head, *files.read_text(admin / "MERGE_HEAD").split()]
        common = tip and heads != [start] and self._repo.git.maybe("merge-base", tip, *heads)
        if not common or common == start:
            return start
        rewritten = self._repo.is_ancestor(start, head) and not self._repo.is_ancestor(start, common)
        return start if rewritten else common


def digest(path: Path) -> str:
    """Stands for a file's contents. It is empty for what is no file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _marks(folder: Path, status: GitStatus) -> list[object] | None:
    """Stands for the contents of what differs from HEAD. None if git would be quicker to read them again."""
    if len(status.entries) > _FEW_FILES:
        return None
    paths = [folder / path for path in status.entries]
    if any(path.is_symlink() or path.is_dir() for path in paths):
        return None
    with contextlib.suppress(OSError):
        return [(files.signature(path), digest(path)) for path in paths]
    return None
