"""Applying a piece of work to another commit with `git merge-tree`, which needs no checkout."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.git import union
from mdfleet.git.trees import Change
from mdfleet.model import globs

if TYPE_CHECKING:
    from mdfleet.git.repository import Repository

_PROSE_FILE = re.compile(r".*\.(?:md|rst|txt|adoc)|[A-Z_]+")  # The second form matches CHANGELOG and AUTHORS.


@dataclass(frozen=True)
class Merge:
    """A merged tree, and the paths that are left with conflicts in it."""

    tree: str
    conflicts: list[str]


def apply_work(repo: Repository, work: str, onto: str, shared: Sequence[str]) -> Merge:
    """Apply `work` to `onto`. In files that match `shared`, lines that both sides added at one place are all kept."""
    base = repo.object_id(f"{work}^")
    if base == onto:
        return Merge(repo.object_id(f"{work}^{{tree}}"), [])
    tree = repo.merge_apart(base, onto, work)
    if tree:
        return Merge(tree, [])
    merge = _merge_trees(repo, base, onto, work)
    conflicts = []
    resolved = {}
    for path in merge.conflicts:
        contents = None
        if globs.matches(shared, path):
            contents = _merge_shared_file(repo, path, base, onto, work)
        if contents is None:
            conflicts.append(path)
        else:
            resolved[path] = contents
    if not resolved:
        return merge
    return Merge(repo.tree_with(merge.tree, resolved), conflicts)


def _merge_trees(repo: Repository, base: str, onto: str, work: str) -> Merge:
    # Merging from the work's own base keeps the commits that a rewritten target has dropped from coming back.
    ours = repo.scratch_commit(f"{onto}^{{tree}}", [base], "target")
    return merge_commits(repo, ours, work)


def merge_commits(repo: Repository, ours: str, theirs: str) -> Merge:
    """Merge two commits as `git merge` would, by their own history."""
    args = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    result = repo.git.attempt(*args)
    if result.code not in (0, 1) or not result.out:
        raise repo.git.error_for(args, result.code, result.err)
    tree, *conflicts = [field for field in result.out.split("\0") if field]
    if result.code and not conflicts:
        return Merge(tree, ["(a renamed folder)"])
    return Merge(tree, conflicts)


def _merge_shared_file(repo: Repository, path: str, base: str, onto: str, work: str) -> bytes | None:
    """Return the file with the lines that both sides added, or None if the conflict is of another kind."""
    ours = _file_change(repo, path, base, onto)
    theirs = _file_change(repo, path, base, work)
    if not ours or not theirs:
        return None
    our_text = repo.read_blob(ours.blob)
    their_text = repo.read_blob(theirs.blob)
    if ours.old_blob:
        return union.merge(repo.read_blob(ours.old_blob), our_text, their_text)
    # Both sides created the file. Two texts can be joined, but two programs seldom make one program.
    if _PROSE_FILE.fullmatch(Path(path).name):
        return union.merge(union.common_start(our_text, their_text), our_text, their_text)
    return None


def _file_change(repo: Repository, path: str, old: str, new: str) -> Change | None:
    for change in repo.changes(old, new):
        if change.path == path and change.is_file:
            return change
    return None
