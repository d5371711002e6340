"""Reading what a task has done in its worktree. Nothing there is modified, so an agent may be working meanwhile."""

from __future__ import annotations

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

# Merely running or browsing the code leaves these files behind. They are not work, even if git does not ignore them.
_JUNK_FILE = re.compile(r"(?:^|/)(?:__pycache__/[^/]*\.pyc|\.DS_Store)$")


@dataclass(frozen=True)
class Snapshot:
    """A worktree's contents at one moment."""

    tree: str
    head: str
    base: str
    paths: list[str]  # These paths differ between `base` and `tree`.
    stranded: list[str]  # Git cannot save these paths, which are nested repositories or submodules with work in them.
    ignored: list[str] = field(default_factory=list)  # Git ignores these paths, whoever made them.


def take_snapshot(
    repo: Repository, git: Git, index: GitIndex, start: str, tip: str | None, provided: set[str], in_sandbox: bool
) -> Snapshot:
    """Take a snapshot of a task that started from the commit `start`. The `provided` files are not its work.

    While a process is `in_sandbox`, git must not enter a submodule, whose config the process may have written.
    """
    with index.reliable(git) as git:
        status = GitStatus.of(git, submodules=not in_sandbox)
        head = status.head or start
        base = _find_base(repo, index.admin, start, head, tip)
        nested_repositories = [path for path in status.untracked if path.endswith("/") and path not in provided]
        stranded = status.dirty_submodules + nested_repositories
        not_work = {path for path in status.untracked if path in provided or _JUNK_FILE.search(path)}
        if in_sandbox:
            not_work.update(submodules.in_index(git))
        with index.copy(git) as temporary:
            tree = Staging(repo, temporary, status, base).write_tree(not_work.union(stranded), provided)
    changes = repo.changes(base, tree)
    for change in changes:
        if change.mode != GITLINK or in_sandbox:
            continue
        if not submodules.is_published(git.folder, change.path, change.blob):
            stranded.append(change.path)
    return Snapshot(tree, head, base, [change.path for change in changes], stranded, status.ignored)


def file_digest(path: Path) -> str:
    """Return a hash of a file's contents, or an empty string if the path is not a file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _find_base(repo: Repository, admin: Path, start: str, head: str, tip: str | None) -> str:
    """Find the commit at which the work begins. It is later than `start` if the agent merged or rebased."""
    heads = [head, *files.read_text(admin / "MERGE_HEAD").split()]
    if not tip or heads == [start]:
        return start
    merge_base = repo.git.maybe("merge-base", tip, *heads)
    if not merge_base or merge_base == start:
        return start
    target_was_rewritten = repo.is_ancestor(start, head) and not repo.is_ancestor(start, merge_base)
    if target_was_rewritten:
        return start
    return merge_base
