"""Turning a worktree's files into a tree that has all that the agent changed, and nothing else."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from mdfleet.git import index, phantoms
from mdfleet.git.command import Git, GitError, nul_separated
from mdfleet.git.repository import Repository
from mdfleet.git.status import EXECUTABLE, LINK, PLAIN, GitStatus
from mdfleet.git.trees import GITLINK, Change

_FEW_EXCLUSIONS = 100  # git tries each one on each file


@dataclass(frozen=True)
class Staging:
    """`git` has a spare index, which is changed."""

    repo: Repository
    git: Git
    status: GitStatus
    base: str

    def write_tree(self, left_out: set[str], private: Collection[str]) -> str:
        """What is `left_out` stays as the index has it, and what is `private` stays as in the base."""
        if self.status.entries:
            self._add_all(left_out)
        tree = self.git("write-tree")
        forgotten = self._forgotten(tree)
        if forgotten:
            index.enter(self.git, forgotten)
            self._add_all(left_out)
            tree = self.git("write-tree")

        old = {change.path: change for change in self.repo.changes(tree, self.base)}
        new = {change.path: change for change in self.repo.changes(self.base, tree)}
        corrections = self._phantoms(old, new) | self._marked_executable(old, new)
        corrections |= {path: old[path] for path in old if path in private}
        if corrections:
            index.enter(self.git, corrections.values())
            tree = self.git("write-tree")
        return tree

    def _add_all(self, left_out: set[str]) -> None:
        try:
            self._add(left_out)
        except GitError:  # git may be unable to convert a file that nobody has touched
            untouched = phantoms.among(self.git, self.base, self.status.edited)
            if not untouched:
                raise
            self._add(left_out | untouched)

    def _add(self, left_out: set[str]) -> None:
        untracked = set(self.status.untracked)
        if len(left_out & untracked) <= _FEW_EXCLUSIONS:
            self._add_except("--all", left_out)
            return
        self._add_except("--update", left_out - untracked)
        wanted = nul_separated(untracked - left_out)
        self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=wanted)

    def _add_except(self, option: str, excluded: set[str]) -> None:
        pathspec = nul_separated([".", *(f":(exclude,literal){path}" for path in excluded)])
        self.git("add", option, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspec)

    def _forgotten(self, tree: str) -> list[Change]:
        """The base's entries for files that are still there, but that `git add` missed since the index was emptied.

        Those are tracked files that match an ignore rule, and submodules that are not checked out.
        """
        changes = self.repo.changes(self.base, tree)
        deleted = {change.path for change in changes if not int(change.mode)}
        still_there = {path for path in deleted if os.path.lexists(self.git.folder / path)}
        if not still_there:
            return []
        # After an honest `git rm --cached`, the index still has the other files.
        added_again = set(self.status.untracked) - {change.path for change in changes}
        in_base = sum(bool(self.repo.resolve(f"{self.base}:{path}")) for path in added_again)
        in_old_index = len(self.git.fields("ls-files", "-z")) - len(self.status.untracked)
        if not in_base or in_base < in_old_index:
            return []
        return [entry for entry in self.repo.changes(tree, self.base) if entry.path in still_there]

    def _phantoms(self, old: dict[str, Change], new: dict[str, Change]) -> dict[str, Change]:
        """The right entries for files that git converted on the way in, though they are as they were checked out."""
        folder = self.git.folder
        edited = {
            path
            for path in new
            if new[path].mode in (PLAIN, EXECUTABLE) and int(old[path].mode) and old[path].mode != GITLINK
        }
        if any(os.path.basename(path) == ".gitattributes" for path in new):
            # An agent that changes attributes and stages files means to convert them, as by `git add --renormalize`.
            edited -= set(self.status.staged)
            edited -= {change.path for change in self.repo.changes(self.base, self.status.head or self.base)}
        found = {path for path in edited if phantoms.holds_blob(folder / path, old[path].blob)}
        suspects = [path for path in edited - found if phantoms.may_be_one(folder, self.repo.common_dir, new[path])]
        found |= phantoms.among(self.git, self.base, suspects)

        entries = {}
        for path in found:
            if old[path].mode == LINK:
                entries[path] = old[path]
            elif old[path].blob != new[path].blob:
                entries[path] = replace(old[path], mode=new[path].mode)
        return entries

    def _marked_executable(self, old: dict[str, Change], new: dict[str, Change]) -> dict[str, Change]:
        """The right entries for files given `git update-index --chmod=+x`, as is usual where core.fileMode is off."""
        marked = [
            path for path in self.status.executable_in_index_only if path not in old or old[path].mode != EXECUTABLE
        ]
        if not marked or self.repo.git.maybe("config", "--type=bool", "core.fileMode") != "false":
            return {}
        entries = {}
        for path in marked:
            if path in new:
                entries[path] = replace(new[path], mode=EXECUTABLE)
            else:
                entries[path] = Change(path, EXECUTABLE, self.repo.resolve(f"{self.base}:{path}") or "")
        return entries
