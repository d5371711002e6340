"""What a worktree needs beyond its commit: the files in `copy`, and whatever `setup` makes."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

from mdfleet.repo import submodules
from mdfleet.repo.git import Git
from mdfleet.repo.repository import Repository
from mdfleet.repo.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.process import Ended
from mdfleet.tasks import globs
from mdfleet.tasks.settings import Settings


def provision(worktree: Worktree, settings: Settings, run: Callable[[str], Ended], strict: bool) -> Ended | None:
    """Bring `copy` and `setup` up to date. Returns how `setup` ended if it failed.

    With `strict`, no ignored file survives from earlier use, except what a `setup` that is still valid made.
    Nor does the worktree's private folder, unless `setup` is still valid.
    """
    _copy(worktree, settings.copy)
    stamp = _stamp(worktree, settings)
    slot = worktree.slot
    made = worktree.untouched()
    installed = all(os.path.lexists(worktree.path / path) for path in slot.installed)
    fresh = bool(stamp) and stamp == slot.stamp and installed and made == slot.made
    if strict:
        _sweep(worktree, keep=slot.installed if fresh else ())
    if fresh:
        return None
    worktree.note(stamp="", made=made)
    if strict:
        files.remove(worktree.private)
    if not settings.setup:
        return None
    # Once there is work, what `setup` rewrites may follow from it, as a lock file does, and so belongs to it.
    rewritten = ["--modified"] if slot.base and not worktree.snapshot(None).paths else []
    others = set(_others(worktree.git, *rewritten))
    ignored = _ignored(worktree) - set(slot.installed)
    ended = None
    try:
        ended = run(settings.setup)
    finally:  # what a `setup` that was stopped midway has made is no more the task's work than the rest
        new = set(_others(worktree.git, *rewritten)) - others
        worktree.note(
            made={path: worktree.digest(path) for path in sorted(new.union(made))},
            installed=sorted(_ignored(worktree) - ignored),
            stamp=stamp if ended and ended.ok else "",
        )
    return None if ended.ok else ended


def expire(worktree: Worktree, settings: Settings) -> None:
    """Call after a run. If that changed `setup_inputs` it may have installed by them, though its work never lands."""
    if worktree.slot.stamp and worktree.slot.stamp != _stamp(worktree, settings):
        worktree.note(stamp="")


def to_copy(repo: Repository, patterns: Sequence[str]) -> list[str]:
    """The untracked files in the user's checkout that `copy` names."""
    return [path for path in _matching(repo.git, patterns, "--others") if (repo.root / path).is_file()]


def _sweep(worktree: Worktree, keep: Collection[str]) -> None:
    for path in _ignored(worktree).difference(keep):
        files.remove(worktree.path / path)


def _ignored(worktree: Worktree) -> set[str]:
    """Ignored files but for the copied ones. A folder stands for all in it, unless it holds a copied file."""
    copied = set(worktree.slot.copied)
    mixed = {f"{folder}/" for path in copied for folder in PurePosixPath(path).parents}
    found = set(_others(worktree.git, "--ignored", "--directory"))
    while opened := found & mixed:
        found -= opened
        for folder in opened:
            with os.scandir(worktree.path / folder) as entries:
                found |= {folder + entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries}
    for module in submodules.checked_out(worktree.path):
        prefix = module.relative_to(worktree.path).as_posix()
        found |= {f"{prefix}/{path}" for path in _others(Git(module), "--ignored", "--directory")}
    return found - copied


def _others(git: Git, *options: str) -> list[str]:
    return git.fields("ls-files", "-z", "--others", "--exclude-standard", *options)


def _matching(git: Git, patterns: Sequence[str], *options: str) -> list[str]:
    """Files that match. Git is asked only about the folders that the patterns lead into."""
    roots = {globs.root(pattern) or "." for pattern in patterns}
    listed = git.fields("--literal-pathspecs", "ls-files", "-z", *options, "--", *roots) if roots else []
    return [path for path in listed if not path.endswith("/") and globs.matches(patterns, path)]


def _copy(worktree: Worktree, patterns: Sequence[str]) -> None:
    wanted = _outside_virtualenvs(worktree.repo.root, to_copy(worktree.repo, patterns))
    copied = set(worktree.slot.copied)
    tracked = _tracked(worktree, {*wanted, *copied})
    # A new file of the task's own is its work, whatever the user has at that path.
    tracked |= set(_matching(worktree.git, patterns)) - copied if wanted else set()
    wanted = [path for path in wanted if path not in tracked]
    for path in copied - tracked - set(wanted):
        if _inside(worktree, path):
            files.remove(worktree.path / path)
    worktree.note(copied=wanted)
    for path in wanted:
        source, target = worktree.repo.root / path, worktree.path / path
        current = not target.is_symlink() and target.is_file() and filecmp.cmp(source, target, shallow=False)
        if not current and _inside(worktree, path):
            files.remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def _outside_virtualenvs(root: Path, paths: Sequence[str]) -> list[str]:
    """A Python virtual environment holds the path of the user's checkout, so a copy would run the user's code."""
    folders = {os.path.dirname(path) for path in paths}
    ancestors = {ancestor for folder in folders for ancestor in PurePosixPath(folder, "x").parents}
    virtualenvs = tuple(f"{folder}/" for folder in ancestors if (root / folder / "pyvenv.cfg").is_file())
    return [path for path in paths if not path.startswith(virtualenvs)]


def _tracked(worktree: Worktree, paths: Collection[str]) -> set[str]:
    """Those that are in the commit that the worktree started from, as a file that was once copied may be by now."""
    tops = sorted({path.partition("/")[0] for path in paths})
    listing = ("--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", worktree.slot.base or "HEAD", "--", *tops)
    return set(worktree.git.fields(*listing)).intersection(paths) if tops else set()


def _inside(worktree: Worktree, path: str) -> bool:
    """False if a link on the way leads out of the worktree."""
    return (worktree.path / path).parent.resolve().is_relative_to(worktree.path)


def _stamp(worktree: Worktree, settings: Settings) -> str:
    """Stands for `setup` and its inputs. Without `setup_inputs` nothing says that it may be skipped."""
    if not (settings.setup and settings.setup_inputs):
        return ""
    paths = _matching(worktree.git, settings.setup_inputs, "--cached", "--others", "--exclude-standard")
    paths += [path for path in worktree.slot.copied if globs.matches(settings.setup_inputs, path)]
    parts = [settings.setup, *(f"{path} {worktree.digest(path)}" for path in sorted(set(paths)))]
    return files.digest("\0".join(parts).encode(errors="replace"))
