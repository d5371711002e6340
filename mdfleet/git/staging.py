"""Turning a worktree's files into a tree that has everything the agent changed, and no other change."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from mdfleet.git import index, phantoms
from mdfleet.git.command import Git, GitError, nul_separated
from mdfleet.git.repository import Repository
from mdfleet.git.status import GitStatus
from mdfleet.git.trees import EXECUTABLE, SYMLINK, Change, TreeEntry

_MAX_EXCLUSIONS = 100  # Git tries every excluded path against every file, which is slow when there are many.


@dataclass(frozen=True)
class Staging:
    """Stages a worktree's files. `git` must have a temporary index, because staging modifies the index."""

    repo: Repository
    git: Git
    status: GitStatus
    base: str

    def write_tree(self, excluded: set[str], provided: Collection[str]) -> str:
        """Write the tree. `excluded` paths stay as they are in the index, and `provided` paths as in the base."""
        if self.status.entries:
            self._add_all(excluded)
        tree = self.git("write-tree")

        dropped = self._entries_lost_with_index(tree)
        if dropped:
            index.set_entries(self.git, dropped)
            self._add_all(excluded)
            tree = self.git("write-tree")

        changes = {change.path: change for change in self.repo.changes(self.base, tree)}
        corrections = self._phantom_corrections(changes) | self._executable_corrections(changes)
        for path in changes.keys() & provided:
            corrections[path] = changes[path].old
        if corrections:
            index.set_entries(self.git, corrections.values())
            tree = self.git("write-tree")
        return tree

    def _add_all(self, excluded: set[str]) -> None:
        # A sandbox's overlay marks a deleted file with a device, on which `git add` would fail.
        deleted = [path for path in self.status.edited if (self.git.folder / path).is_char_device()]
        if deleted:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(deleted))
        try:
            self._add(excluded)
        except GitError:  # Git may be unable to convert a file that nobody has touched.
            untouched = phantoms.find(self.git, self.base, self.status.edited)
            if not untouched:
                raise
            self._add(excluded | untouched)

    def _add(self, excluded: set[str]) -> None:
        untracked = set(self.status.untracked)
        if len(excluded & untracked) <= _MAX_EXCLUSIONS:
            self._add_except("--all", excluded)
            return
        self._add_except("--update", excluded - untracked)
        wanted = nul_separated(untracked - excluded)
        self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=wanted)

    def _add_except(self, option: str, excluded: set[str]) -> None:
        exclusions = [f":(exclude,literal){path}" for path in excluded]
        pathspec = nul_separated([".", *exclusions])
        self.git("add", option, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspec)

    def _entries_lost_with_index(self, tree: str) -> list[TreeEntry]:
        """Return the base's entries for files that still exist, but that `git add` missed after the index was emptied.

        `git add` misses tracked files that match an ignore rule, and submodules that are not checked out.
        """
        changes = self.repo.changes(self.base, tree)
        missed = [change for change in changes if change.deleted and os.path.lexists(self.git.folder / change.path)]
        if not missed:
            return []
        # After a deliberate `git rm --cached`, the index still has the other files. After it was emptied, most of
        # the base's files appear as untracked.
        added_again = set(self.status.untracked) - {change.path for change in changes}
        from_base = [path for path in added_again if self.repo.resolve(f"{self.base}:{path}")]
        old_index_size = len(self.git.fields("ls-files", "-z")) - len(self.status.untracked)
        if not from_base or len(from_base) < old_index_size:
            return []
        return [change.old for change in missed]

    def _phantom_corrections(self, changes: dict[str, Change]) -> dict[str, TreeEntry]:
        """Return the right entries for files that `git add` converted, although nobody changed them."""
        corrections = {}
        for path in self._find_phantoms(changes):
            change = changes[path]
            if change.old.mode == SYMLINK:
                corrections[path] = change.old
            elif change.old.blob != change.blob:
                corrections[path] = replace(change.old, mode=change.mode)
        return corrections

    def _find_phantoms(self, changes: dict[str, Change]) -> set[str]:
        folder = self.git.folder
        edited = {path for path, change in changes.items() if change.is_file and change.old.is_blob}
        if any(os.path.basename(path) == ".gitattributes" for path in changes):
            # An agent that changes attributes and stages files means to convert them, as `git add --renormalize` does.
            committed = self.repo.changes(self.base, self.status.head or self.base)
            edited -= set(self.status.staged)
            edited -= {change.path for change in committed}
        certain = {path for path in edited if phantoms.matches_blob(folder / path, changes[path].old.blob)}
        possible = [
            path for path in edited - certain if phantoms.is_possible(folder, self.repo.common_dir, changes[path])
        ]
        return certain | phantoms.find(self.git, self.base, possible)

    def _executable_corrections(self, changes: dict[str, Change]) -> dict[str, TreeEntry]:
        """Return the right entries for files given `git update-index --chmod=+x`, as is usual without core.fileMode."""
        was_executable = {path for path, change in changes.items() if change.old.mode == EXECUTABLE}
        marked = set(self.status.executable_in_index_only) - was_executable
        if not marked or self.repo.git.maybe("config", "--type=bool", "core.fileMode") != "false":
            return {}
        corrections = {}
        for path in marked:
            if path in changes:
                blob = changes[path].blob
            else:
                blob = self.repo.resolve(f"{self.base}:{path}") or ""
            corrections[path] = TreeEntry(path, EXECUTABLE, blob)
        return corrections
