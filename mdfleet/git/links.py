"""The links that a worktree is given, and where each must lead.

A folder in `link` becomes a real folder with a link for each entry. Unlike a single link, that matches an ignore rule
such as `data/`, can hold tracked files too, and lets a workspace's packages lead to the worktree.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from mdfleet.git.paths import folders_of, is_virtualenv
from mdfleet.git.worktree import Worktree

# A link named `.git` would make the folder a repository, and git refuses to read the others through a link.
_NEVER_LINKED = (".git", ".gitignore", ".gitattributes")
# Tools write these in node_modules as they run. Each worktree makes its own, so that the user's stay as they are.
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
_HOLDS_PACKAGES = re.compile(r"(.*/)?node_modules(/@[^/]+|/\.bin)?")


def entries(worktree: Worktree, folders: Sequence[str], own: set[str]) -> set[str]:
    """The paths that `link` gives. `own` are the files that the worktree has by other means."""
    if not folders:
        return set()
    root = worktree.repo.root
    # A file that only the user's branch tracks is no data, and a check must not find it.
    own = own.union(worktree.repo.git.fields("--literal-pathspecs", "ls-files", "-z", "--", *folders))
    mixed = folders_of([*own, *folders]).union(folders)
    found = set()
    pending = [folder for folder in folders if _may_link(root, folder, own)]
    while pending:
        folder = pending.pop()
        holds_packages = _HOLDS_PACKAGES.fullmatch(folder)
        for name in os.listdir(root / folder):
            path = f"{folder}/{name}"
            if path in own or name in _NEVER_LINKED or is_virtualenv(f"{root}/{path}"):
                continue
            if holds_packages and name in _NODE_CACHES:
                continue
            has_folder_here = not holds_packages and _is_real_folder(f"{worktree.path}/{path}")
            if path in mixed or _HOLDS_PACKAGES.fullmatch(path) or has_folder_here:
                if (root / path).is_dir():
                    pending.append(path)
            else:
                found.add(path)
    return found


class Targets:
    """Where a worktree's links lead. `given` are all the paths that `copy` and `link` give it."""

    def __init__(self, worktree: Worktree, given: set[str]) -> None:
        self._repo = worktree.repo
        self._commit = worktree.slot.base or worktree.head
        self._given = given
        self._folders = folders_of(given)

    def for_copy(self, path: str) -> str | None:
        """For a path in `copy`. None if its contents are to be copied."""
        source = f"{self._repo.root}/{path}"
        if not os.path.islink(source):
            return None
        target = self._equivalent(path)
        if target or os.path.isfile(source):  # as for `.env -> .env.local`, where only the first is in `copy`
            return target
        return os.readlink(source)

    def for_link(self, path: str) -> str | None:
        """For an entry of a folder in `link`. None if its contents are to be copied."""
        source = f"{self._repo.root}/{path}"
        if os.path.islink(source):
            return self._equivalent(path) or source
        if _HOLDS_PACKAGES.fullmatch(os.path.dirname(path)) and os.path.isfile(source):
            return None  # a package manager's own notes and scripts, which it rewrites in place
        return source

    def _equivalent(self, path: str) -> str | None:
        """What the user's link at `path` should hold in the worktree. None if it would lead to nothing there."""
        root = self._repo.root
        text = os.readlink(root / path)
        folder = os.path.dirname(path)
        destination = os.path.normpath(os.path.join(folder, text))
        stays_inside = not os.path.isabs(text) and destination.split("/")[0] != ".."
        if stays_inside and (root / folder).resolve() == root / folder:
            # A package's command may lead to a file that the worktree has yet to build.
            if "node_modules" in path.split("/") or self._has(destination):
                return text
            return None
        real = Path(os.path.realpath(root / path))
        if real.is_relative_to(root) and self._has(str(real.relative_to(root))):
            return os.path.relpath(real, root / folder)
        if os.path.isabs(text):
            return text
        return str(real)

    def _has(self, path: str) -> bool:
        """Whether the worktree has something of its own at `path`."""
        if path == "." or path in self._folders or not self._given.isdisjoint([path, *folders_of([path])]):
            return True
        return bool(self._repo.resolve(f"{self._commit}:{path}"))


def open_unignored_folders(worktree: Worktree, linked: Collection[str]) -> bool:
    """Make a real folder of each link that `ignore` could not hide. Returns whether there was one, to be filled.

    A rule such as `raw/` matches no link, and beside the project's own .gitignore there is no room for another.
    """
    crowded = {folder for folder in folders_of(linked) if (worktree.path / folder / ".gitignore").exists()}
    candidates = {path for path in linked if os.path.dirname(path) in crowded}
    folders = [path for path in _unignored(worktree, candidates) if _is_real_folder(f"{worktree.repo.root}/{path}")]
    for path in folders:
        (worktree.path / path).unlink()
        (worktree.path / path).mkdir()
    return bool(folders)


def ignore(worktree: Worktree, linked: Collection[str]) -> None:
    """Keep the links out of the agent's `git status`, with a .gitignore beside those that the project's rules miss."""
    rules = defaultdict(list)
    for path in _unignored(worktree, linked):
        folder, _, name = path.rpartition("/")
        if not os.path.lexists(worktree.path / folder / ".gitignore"):
            literal = re.sub(r"[\\*?\[ ]", r"\\\g<0>", name)
            rules[f"{folder}/.gitignore"].append("/" + re.sub(r"[\r\n]", "?", literal))
    worktree.note(copied=sorted({*worktree.slot.copied, *rules}))
    for path, lines in rules.items():
        (worktree.path / path).write_bytes(os.fsencode("\n".join(["/.gitignore", *lines, ""])))


def _unignored(worktree: Worktree, paths: Collection[str]) -> list[str]:
    if not paths:
        return []
    tops = {path.partition("/")[0] for path in paths}
    untracked = worktree.git.fields(
        "--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard", "--", *tops
    )
    return [path for path in untracked if path in paths]


def _may_link(root: Path, folder: str, own: set[str]) -> bool:
    """Not if it is a tracked link or a submodule, or a virtual environment, or lies in one of those."""
    chain = [folder, *folders_of([folder])]
    return (root / folder).is_dir() and not any(step in own or is_virtualenv(root / step) for step in chain)


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
