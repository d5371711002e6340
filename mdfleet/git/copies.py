"""Giving a worktree the untracked files of the user's checkout that the `copy` and `link` settings name."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from mdfleet.config.settings import Settings
from mdfleet.git import links
from mdfleet.git.paths import list_matching, parent_folders, top_level_names
from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.folders import make_real, passes_through_symlink
from mdfleet.toolchains.conventions import is_virtualenv


def untracked_matching(repo: Repository, patterns: Sequence[str]) -> list[str]:
    """List the untracked files and symlinks in the user's checkout that match `patterns`."""
    return list_matching(repo.git, patterns, "--others")


def untracked_files_matching(repo: Repository, patterns: Sequence[str]) -> list[str]:
    """List the matching untracked paths that have contents to read: files, and symlinks to files."""
    return [path for path in untracked_matching(repo, patterns) if (repo.root / path).is_file()]


def update(worktree: Worktree, settings: Settings, link_root: Path) -> None:
    """Bring the copies and symlinks up to date, and remove any that the settings no longer name."""
    if not (settings.copy or settings.link or worktree.slot.copied):
        return
    linked = _sync(worktree, settings, link_root)
    if links.expand_unignored_folders(worktree, linked):
        linked = _sync(worktree, settings, link_root)
    links.write_gitignores(worktree, linked)


def _sync(worktree: Worktree, settings: Settings, link_root: Path) -> set[str]:
    """Make one pass over the copies and symlinks. Return the paths that `link` provides."""
    previous = set(worktree.slot.copied)
    copied = _outside_virtualenvs(worktree.repo.root, untracked_matching(worktree.repo, settings.copy))
    tracked = _tracked_near(worktree, {*copied, *previous, *settings.link})
    copied -= tracked | parent_folders(tracked)
    linked = links.paths_to_link(worktree, settings.link, tracked | copied)

    wanted = copied | linked
    _remove_files(worktree.path, previous - wanted - tracked)
    worktree.update_slot(copied=sorted(wanted))
    _write_files(worktree, wanted, linked, link_root, has_setup=bool(settings.setup))
    return linked


def _write_files(worktree: Worktree, paths: set[str], linked: set[str], link_root: Path, has_setup: bool) -> None:
    targets = links.LinkTargets(worktree, paths)
    make_folder = functools.cache(lambda folder: make_real(worktree.path / folder))
    for path in sorted(paths):
        if not make_folder(os.path.dirname(path)):
            continue
        destination = f"{worktree.path}/{path}"
        if path not in linked:
            target = targets.for_copy(path)
        elif has_setup and links.is_real_folder(destination):
            continue  # `setup` has installed its own version of this package.
        else:
            target = targets.for_link(path, link_root)
        if target:
            _write_symlink(target, destination)
        else:
            _write_copy(f"{worktree.repo.root}/{path}", destination)


def _outside_virtualenvs(root: Path, paths: Collection[str]) -> set[str]:
    """A Python virtual environment contains the path of the user's checkout, so a copy would run the user's code."""
    virtualenvs = tuple(f"{folder}/" for folder in parent_folders(paths) if is_virtualenv(f"{root}/{folder}"))
    return {path for path in paths if not path.startswith(virtualenvs) and not is_virtualenv(f"{root}/{path}")}


def _tracked_near(worktree: Worktree, paths: Collection[str]) -> set[str]:
    """Return the worktree's committed and added files that share a top-level name with one of `paths`.

    A file that was once copied counts if it has been committed to the base. If the task only added it, it stays a copy.
    """
    tops = top_level_names(paths)
    if not tops:
        return set()
    git = worktree.git
    commit = worktree.slot.base or "HEAD"
    committed = git.fields("--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", commit, "--", *tops)
    added = git.fields("--literal-pathspecs", "ls-files", "-z", "--", *tops)
    return set(committed) | set(added).difference(worktree.slot.copied)


def _remove_files(root: Path, paths: Collection[str]) -> None:
    """Delete files and symlinks, and the folders that this leaves empty. Nothing is deleted through a symlink."""
    real_folders = {folder for folder in parent_folders(paths) if not passes_through_symlink(root / folder)}
    for path in paths:
        folder = os.path.dirname(path)
        if folder and folder not in real_folders:
            continue
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if not stat.S_ISDIR(os.lstat(root / path).st_mode):
                os.unlink(root / path)
    for folder in sorted(real_folders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(root / folder)


def _write_symlink(target: str, destination: str) -> None:
    if not os.path.islink(destination) or os.readlink(destination) != target:
        files.remove(Path(destination))
        os.symlink(target, destination)


def _write_copy(source: str, destination: str) -> None:
    try:
        original = os.stat(source)
    except FileNotFoundError:  # The user has just deleted the file.
        return
    with contextlib.suppress(FileNotFoundError):
        if _is_up_to_date(os.lstat(destination), original):
            return
        files.remove(Path(destination))
    shutil.copyfile(source, destination)
    os.chmod(destination, stat.S_IMODE(original.st_mode))
    os.utime(destination, ns=(original.st_atime_ns, original.st_mtime_ns))


def _is_up_to_date(copy: os.stat_result, original: os.stat_result) -> bool:
    """Compare two files without reading them."""
    return (
        copy.st_mode == original.st_mode
        and copy.st_size == original.st_size
        and copy.st_mtime_ns == original.st_mtime_ns
        # Some installers give every file the same modification time, so the copy must also be the newer file.
        and copy.st_ctime_ns > original.st_ctime_ns
    )
