"""What a worktree needs beyond its commit: the files of `copy` and `link`, and whatever `setup` makes."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection

from mdfleet.config.settings import Settings
from mdfleet.git import copies, submodules
from mdfleet.git.command import Git
from mdfleet.git.paths import folders_of, matching, select
from mdfleet.git.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.process import Ended


def provision(worktree: Worktree, settings: Settings, run: Callable[[str], Ended], strict: bool) -> Ended | None:
    """Bring `copy`, `link` and `setup` up to date. Returns how `setup` ended if it failed.

    With `strict`, no ignored file survives from earlier use, except what a `setup` that is still valid made.
    Nor does the worktree's private folder, unless `setup` is still valid.
    """
    copies.update(worktree, settings)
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
    earlier, began = list(slot.setup_times), time.time_ns()
    if earlier and not earlier[-1][1]:  # the last one was killed along with its supervisor
        began = earlier.pop()[0]
    if slot.lease:
        worktree.note(setup_times=[*earlier, (began, 0)])
    # Once there is work, what `setup` rewrites may follow from it, as a lock file does, and so belongs to it.
    rewritten = ["--modified"] if slot.base and not worktree.snapshot(None).paths else []
    others = set(_others(worktree.git, *rewritten))
    ignored = _ignored(worktree) - set(slot.installed)
    ended = None
    try:
        ended = run(settings.setup)
    finally:  # what a `setup` that was stopped midway has made is no more the task's work than the rest
        times = [*earlier, (began, time.time_ns())] if slot.lease else []
        new = set(_others(worktree.git, *rewritten)) - others
        worktree.note(
            made={path: worktree.digest(path) for path in sorted(new.union(made))},
            installed=sorted(_ignored(worktree) - ignored),
            stamp=stamp if ended and ended.ok else "",
            setup_times=times,
        )
    return None if ended.ok else ended


def expire(worktree: Worktree, settings: Settings) -> None:
    """Call after a run. If that changed `setup_inputs` it may have installed by them, though its work never lands."""
    if worktree.slot.stamp and worktree.slot.stamp != _stamp(worktree, settings):
        worktree.note(stamp="")


def _sweep(worktree: Worktree, keep: Collection[str]) -> None:
    for path in _ignored(worktree).difference(keep):
        files.remove(worktree.path / path)


def _ignored(worktree: Worktree) -> set[str]:
    """Ignored files but for the copied ones. A folder stands for all in it, unless it holds a copied file."""
    copied = set(worktree.slot.copied)
    mixed = {f"{folder}/" for folder in folders_of(copied)}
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


def _stamp(worktree: Worktree, settings: Settings) -> str:
    """Stands for `setup` and its inputs. Without `setup_inputs` nothing says that it may be skipped."""
    if not (settings.setup and settings.setup_inputs):
        return ""
    paths = matching(worktree.git, settings.setup_inputs, "--cached", "--others", "--exclude-standard")
    paths += select(settings.setup_inputs, worktree.slot.copied)
    parts = [settings.setup, *(f"{path} {worktree.digest(path)}" for path in sorted(set(paths)))]
    return files.digest("\0".join(parts).encode(errors="replace"))
