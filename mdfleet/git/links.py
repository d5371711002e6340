"""Which symlinks a worktree gets, and where each symlink must point.

A folder in the `link` setting becomes a real folder with a symlink for each entry. Unlike a single symlink, a real
folder matches an ignore rule such as `data/`, can contain tracked files too, and lets the packages of a Node.js
workspace point into the worktree.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from mdfleet.git.paths import parent_folders, top_level_names
from mdfleet.git.worktree import Worktree
from mdfleet.toolchains.conventions import is_virtualenv

# A symlink named `.git` would make its folder a repository, and git refuses to read the other two through a symlink.
_NEVER_LINKED = (".git", ".gitignore", ".gitattributes")
# Tools write these caches in node_modules. Each worktree makes its own, so that the user's caches are not changed.
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
_PACKAGE_FOLDER = re.compile(r"(.*/)?node_modules(/@[^/]+|/\.bin)?")


def paths_to_link(worktree: Worktree, folders: Sequence[str], existing: set[str]) -> set[str]:
    """Return the paths that `link` provides. `existing` are the files that the worktree gets in other ways."""
    if not folders:
        return set()
    root = worktree.repo.root
    # A file that only the user's branch tracks is not data, and a check must not find it.
    tracked_by_user = worktree.repo.git.fields("--literal-pathspecs", "ls-files", "-z", "--", *folders)
    excluded = existing.union(tracked_by_user)
    real_folders = parent_folders([*excluded, *folders]).union(folders)
    found = set()
    pending = [folder for folder in folders if _may_link(root, folder, excluded)]
    while pending:
        folder = pending.pop()
        for path in _linkable_entries(root, folder):
            if path in excluded:
                continue
            if path not in real_folders and not _needs_real_folder(worktree, path):
                found.add(path)
            elif (root / path).is_dir():
                pending.append(path)
    return found


class LinkTargets:
    """Works out where a worktree's symlinks point. `provided` are all the paths that `copy` and `link` provide."""

    def __init__(self, worktree: Worktree, provided: set[str]) -> None:
        self._repo = worktree.repo
        self._commit = worktree.slot.base or worktree.head
        self._provided = provided
        self._provided_folders = parent_folders(provided)

    def for_copy(self, path: str) -> str | None:
        """Return the target for a path in `copy`, or None if the contents are to be copied."""
        source = f"{self._repo.root}/{path}"
        if not os.path.islink(source):
            return None
        target = self._translate(path)
        if target:
            return target
        if os.path.isfile(source):  # An example is `.env -> .env.local`, where only `.env` is in `copy`.
            return None
        return os.readlink(source)

    def for_link(self, path: str, link_root: Path) -> str | None:
        """Return the target for an entry of a folder in `link`, or None if the contents are to be copied."""
        source = f"{self._repo.root}/{path}"
        if os.path.islink(source):
            return self._translate(path) or f"{link_root}/{path}"
        if _PACKAGE_FOLDER.fullmatch(os.path.dirname(path)) and os.path.isfile(source):
            return None  # The package manager rewrites its own records and scripts in place.
        return f"{link_root}/{path}"

    def _translate(self, path: str) -> str | None:
        """Return the worktree's version of the user's symlink at `path`, or None if that version would dangle."""
        root = self._repo.root
        target = os.readlink(root / path)
        folder = os.path.dirname(path)
        destination = os.path.normpath(os.path.join(folder, target))
        stays_inside = not os.path.isabs(target) and destination.split("/")[0] != ".."
        if stays_inside and os.path.realpath(root / folder) == str(root / folder):
            # A package's command may point to a file that the worktree has yet to build.
            if "node_modules" in path.split("/") or self._exists_in_worktree(destination):
                return target
            return None
        real = Path(os.path.realpath(root / path))
        if real.is_relative_to(root) and self._exists_in_worktree(str(real.relative_to(root))):
            return os.path.relpath(real, root / folder)
        if os.path.isabs(target):
            return target
        return str(real)

    def _exists_in_worktree(self, path: str) -> bool:
        if path == "." or path in self._provided or path in self._provided_folders:
            return True
        if parent_folders([path]) & self._provided:
            return True
        return bool(self._repo.resolve(f"{self._commit}:{path}"))


def expand_unignored_folders(worktree: Worktree, linked: Collection[str]) -> bool:
    """Replace each symlink to a folder that git cannot be made to ignore with an empty folder, to be filled later.

    A rule such as `raw/` matches no symlink, and `write_gitignores` cannot add a rule to the project's own .gitignore.
    Return whether any symlink was replaced.
    """
    with_gitignore = {folder for folder in parent_folders(linked) if (worktree.path / folder / ".gitignore").exists()}
    candidates = {path for path in linked if os.path.dirname(path) in with_gitignore}
    folders = [path for path in _unignored(worktree, candidates) if is_real_folder(f"{worktree.repo.root}/{path}")]
    for path in folders:
        (worktree.path / path).unlink()
        (worktree.path / path).mkdir()
    return bool(folders)


def write_gitignores(worktree: Worktree, linked: Collection[str]) -> None:
    """Keep symlinks out of the agent's `git status`, with a .gitignore beside any that the project's rules miss."""
    rules = defaultdict(list)
    for path in _unignored(worktree, linked):
        folder, _, name = path.rpartition("/")
        if not os.path.lexists(worktree.path / folder / ".gitignore"):
            rules[f"{folder}/.gitignore"].append(_ignore_rule(name))
    worktree.update_slot(copied=sorted({*worktree.slot.copied, *rules}))
    for path, lines in rules.items():
        text = "\n".join(["/.gitignore", *lines]) + "\n"
        (worktree.path / path).write_bytes(os.fsencode(text))


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _ignore_rule(name: str) -> str:
    escaped = re.sub(r"[\\*?\[ ]", r"\\\g<0>", name)
    return "/" + re.sub(r"[\r\n]", "?", escaped)


def _unignored(worktree: Worktree, paths: Collection[str]) -> list[str]:
    if not paths:
        return []
    list_untracked = ("--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard")
    untracked = worktree.git.fields(*list_untracked, "--", *top_level_names(paths))
    return [path for path in untracked if path in paths]


def _may_link(root: Path, folder: str, excluded: set[str]) -> bool:
    """A folder is not linked if it is, or lies in, a tracked symlink, a submodule or a virtual environment."""
    if not (root / folder).is_dir():
        return False
    return not any(path in excluded or is_virtualenv(root / path) for path in [folder, *parent_folders([folder])])


def _linkable_entries(root: Path, folder: str) -> list[str]:
    skipped: tuple[str, ...] = _NEVER_LINKED
    if _PACKAGE_FOLDER.fullmatch(folder):
        skipped += _NODE_CACHES
    paths = [f"{folder}/{name}" for name in os.listdir(root / folder) if name not in skipped]
    return [path for path in paths if not is_virtualenv(f"{root}/{path}")]


def _needs_real_folder(worktree: Worktree, path: str) -> bool:
    """A folder of packages stays real, and so does a folder that the worktree already has, unless it is a package."""
    if _PACKAGE_FOLDER.fullmatch(path):
        return True
    is_package = _PACKAGE_FOLDER.fullmatch(os.path.dirname(path))
    return not is_package and is_real_folder(f"{worktree.path}/{path}")
