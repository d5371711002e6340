"""Giving a worktree the untracked files of the user's checkout that `copy` and `link` name."""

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
from mdfleet.git.paths import folders_of, is_virtualenv, matching
from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.system import files


def named_by(repo: Repository, patterns: Sequence[str]) -> list[str]:
    """The untracked files and links in the user's checkout that `copy` names."""
    return matching(repo.git, patterns, "--others")


def files_named_by(repo: Repository, patterns: Sequence[str]) -> list[str]:
    """Those that have contents to read: files, and links to files."""
    return [path for path in named_by(repo, patterns) if (repo.root / path).is_file()]


def update(worktree: Worktree, settings: Settings) -> None:
    """Bring the copies and links up to date, and remove those that are no longer wanted."""
    if not (settings.copy or settings.link or worktree.slot.copied):
        return
    linked = _update(worktree, settings)
    if links.open_unignored_folders(worktree, linked):
        linked = _update(worktree, settings)
    links.ignore(worktree, linked)


def _update(worktree: Worktree, settings: Settings) -> set[str]:
    """Returns the paths that `link` gave."""
    root = worktree.repo.root
    before = set(worktree.slot.copied)
    copied = _outside_virtualenvs(root, named_by(worktree.repo, settings.copy))
    tracked = _tracked(worktree, {*copied, *before, *settings.link})
    taken = tracked | folders_of(tracked)
    copied -= taken
    linked = links.entries(worktree, settings.link, tracked | copied)

    wanted = copied | linked
    _remove(worktree.path, before - wanted - tracked)
    worktree.note(copied=sorted(wanted))
    targets = links.Targets(worktree, wanted)
    is_real_folder = functools.cache(functools.partial(_make_folder, worktree.path))
    for path in sorted(wanted):
        if not is_real_folder(os.path.dirname(path)):
            continue
        source, place = f"{root}/{path}", f"{worktree.path}/{path}"
        if path in linked and settings.setup and os.path.isdir(place) and not os.path.islink(place):
            continue  # `setup` has installed its own version of this package
        target = targets.for_link(path) if path in linked else targets.for_copy(path)
        if target:
            _place_link(target, place)
        else:
            _place_copy(source, place)
    return linked


def _outside_virtualenvs(root: Path, paths: Collection[str]) -> set[str]:
    """A Python virtual environment holds the path of the user's checkout, so a copy would run the user's code."""
    virtualenvs = tuple(f"{folder}/" for folder in folders_of(paths) if is_virtualenv(f"{root}/{folder}"))
    return {path for path in paths if not path.startswith(virtualenvs) and not is_virtualenv(f"{root}/{path}")}


def _tracked(worktree: Worktree, paths: Collection[str]) -> set[str]:
    """The worktree's own files near `paths`: those of its commit, and those that its task has added.

    A file that was once copied may be in the commit by now. One that the task has only added to the index stays a copy.
    """
    tops = sorted({path.partition("/")[0] for path in paths})
    if not tops:
        return set()
    git, commit = worktree.git, worktree.slot.base or "HEAD"
    committed = git.fields("--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", commit, "--", *tops)
    added = git.fields("--literal-pathspecs", "ls-files", "-z", "--", *tops)
    return set(committed) | set(added).difference(worktree.slot.copied)


def _remove(top: Path, paths: Collection[str]) -> None:
    """Delete files and links, and the folders that this leaves empty. Nothing is deleted through a link."""
    folders = {folder for folder in folders_of(paths) if os.path.realpath(top / folder) == str(top / folder)}
    for path in paths:
        folder = os.path.dirname(path)
        if not folder or folder in folders:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if not stat.S_ISDIR(os.lstat(top / path).st_mode):
                    os.unlink(top / path)
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(top / folder)


def _make_folder(top: Path, folder: str) -> bool:
    """False if a link or a file is in the way. Writing through a link could change the user's files."""
    place = top / folder
    if os.path.realpath(place) != str(place):
        return False
    try:
        place.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return False
    return True


def _place_link(target: str, place: str) -> None:
    if not os.path.islink(place) or os.readlink(place) != target:
        files.remove(Path(place))
        os.symlink(target, place)


def _place_copy(source: str, place: str) -> None:
    try:
        original = os.stat(source)
    except FileNotFoundError:  # the user has deleted it just now
        return
    with contextlib.suppress(FileNotFoundError):
        if _is_current(os.lstat(place), original):
            return
        files.remove(Path(place))
    shutil.copyfile(source, place)
    os.chmod(place, stat.S_IMODE(original.st_mode))
    os.utime(place, ns=(original.st_atime_ns, original.st_mtime_ns))


def _is_current(copy: os.stat_result, original: os.stat_result) -> bool:
    """Judged without reading either. Some installers give every file one date, so the copy must also be the newer."""
    alike = (copy.st_mode, copy.st_size, copy.st_mtime_ns) == (original.st_mode, original.st_size, original.st_mtime_ns)
    return alike and copy.st_ctime_ns > original.st_ctime_ns
