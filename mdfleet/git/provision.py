"""Giving a worktree what it needs beyond its commit: the files of `copy` and `link`, and whatever `setup` makes."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from mdfleet.config.settings import Settings
from mdfleet.errors import is_transient
from mdfleet.git import copies, ignored, submodules
from mdfleet.git.command import Git, GitError
from mdfleet.git.paths import filter_matching, list_matching, parent_folders
from mdfleet.git.snapshot import file_digest
from mdfleet.git.worktree import Worktree
from mdfleet.system import files
from mdfleet.system.process import ProcessResult

logger = logging.getLogger(__name__)


def provision(
    worktree: Worktree,
    settings: Settings,
    run: Callable[[str], ProcessResult],
    strict: bool,
    link_root: Path | None = None,
) -> ProcessResult | None:
    """Bring `copy`, `link` and `setup` up to date. If `setup` fails, return how it ended.

    With `strict`, ignored files and the worktree's private folder are deleted, except for what a `setup` that is
    still valid made. If leftovers are in the way, a worktree that has no work in it is rebuilt.
    `link_root` is where commands find the folders of `link`, if that is not in the user's checkout.
    """
    try:
        stamp, is_valid = _prepare_files(worktree, settings, strict, link_root)
    except (GitError, OSError) as error:
        base = worktree.slot.base
        if is_transient(error) or (base and _has_work(worktree)):
            raise
        logger.debug("what others left in %s is in the way, so it is rebuilt", worktree.path, exc_info=True)
        worktree.rebuild(worktree.head or base)
        worktree.update_slot(base=base)
        stamp, is_valid = _prepare_files(worktree, settings, strict, link_root)
    if is_valid or not settings.setup:
        return None
    result = _run_setup(worktree, settings.setup, run, stamp)
    return None if result.ok else result


def invalidate_stale_setup(worktree: Worktree, settings: Settings) -> None:
    """Make `setup` run again if a run changed `setup_inputs`. Call this after every run.

    The agent may have installed from the changed inputs, and its work may never land.
    """
    if worktree.slot.stamp and worktree.slot.stamp != _setup_stamp(worktree, settings):
        worktree.update_slot(stamp="")


def clear_sandbox_leftovers(worktree: Worktree) -> None:
    """Call this before anything runs in the worktree without a sandbox, where it must not run what one left there."""
    if worktree.slot.sandboxed:
        remove_generated(worktree)
        files.remove(worktree.sandbox)
        worktree.update_slot(sandboxed=False, shown=[])


def remove_generated(worktree: Worktree) -> None:
    """Delete the ignored files, except those that this task's agent wrote, and make `setup` run again."""
    kept = []
    if worktree.slot.lease and worktree.slot.base and _ignored(worktree):
        kept = ignored.holding_agents_files(worktree, worktree.snapshot(None))
    for path in _ignored(worktree):
        if not any(entry.startswith(path) or path.startswith(entry) for entry in kept):
            files.remove(worktree.path / path)
    worktree.update_slot(stamp="")


def _prepare_files(worktree: Worktree, settings: Settings, strict: bool, link_root: Path | None) -> tuple[str, bool]:
    """Do all that comes before `setup`. Return the stamp of `setup`, and whether its last run is still valid."""
    copies.update(worktree, settings, link_root or worktree.repo.root)
    stamp = _setup_stamp(worktree, settings)
    made = worktree.unchanged_setup_files()
    if _is_setup_valid(worktree, stamp, made):
        if strict:
            _remove_ignored(worktree, keep=worktree.slot.installed)
        return stamp, True
    if strict:
        _remove_ignored(worktree, keep=())
    worktree.update_slot(stamp="", made=made)
    if strict:
        files.remove(worktree.private)
    return stamp, False


def _has_work(worktree: Worktree) -> bool:
    snapshot = worktree.snapshot(None)
    return bool(snapshot.paths or snapshot.stranded or ignored.holding_agents_files(worktree, snapshot))


def _is_setup_valid(worktree: Worktree, stamp: str, made: dict[str, str]) -> bool:
    """Whether the last `setup` had the same inputs, and everything that it made is still there."""
    slot = worktree.slot
    if not stamp or stamp != slot.stamp or made != slot.made:
        return False
    return all(os.path.lexists(worktree.path / path) for path in slot.installed)


def _run_setup(worktree: Worktree, command: str, run: Callable[[str], ProcessResult], stamp: str) -> ProcessResult:
    """Run `setup`, and record in the slot when it ran and which files it made."""
    slot = worktree.slot
    times = list(slot.setup_times)
    started_at = time.time_ns()
    if times:
        last_start, last_end = times[-1]
        if not last_end:  # The last `setup` was killed along with its supervisor, so this run continues its period.
            times.pop()
            started_at = last_start
    if slot.lease:
        worktree.update_slot(setup_times=[*times, (started_at, 0)])

    # Once there is work, a tracked file that `setup` rewrites may follow from the work, as a lock file does. Such a
    # file then counts as work, so tracked files are watched only while there is no work.
    options = []
    if slot.base and not worktree.snapshot(None).paths:
        options.append("--modified")
    untracked_before = _untracked(worktree.git, *options)
    ignored_before = _ignored(worktree) - set(slot.installed)
    succeeded = False
    try:
        result = run(command)
        succeeded = result.ok
        return result
    finally:  # The files of an interrupted `setup` are not the task's work either.
        times.append((started_at, time.time_ns()))
        new_files = _untracked(worktree.git, *options) - untracked_before
        worktree.update_slot(
            made={path: file_digest(worktree.path / path) for path in sorted(new_files.union(slot.made))},
            installed=sorted(_ignored(worktree) - ignored_before),
            stamp=stamp if succeeded else "",
            setup_times=times if slot.lease else [],
        )


def _remove_ignored(worktree: Worktree, keep: Collection[str]) -> None:
    for path in _ignored(worktree).difference(keep):
        files.remove(worktree.path / path)


def _ignored(worktree: Worktree) -> set[str]:
    """Return the ignored files, except copied files. A folder is listed whole unless it contains a copied file."""
    copied = set(worktree.slot.copied)
    folders_with_copies = {f"{folder}/" for folder in parent_folders(copied)}
    found = set()
    pending = _untracked(worktree.git, "--ignored", "--directory")
    while pending:
        path = pending.pop()
        if path in folders_with_copies:
            pending.update(_folder_entries(worktree, path))
        else:
            found.add(path)
    for submodule in submodules.checked_out(worktree.path):
        prefix = submodule.relative_to(worktree.path).as_posix()
        found |= {f"{prefix}/{path}" for path in _untracked(Git(submodule), "--ignored", "--directory")}
    return found - copied


def _folder_entries(worktree: Worktree, folder: str) -> list[str]:
    """List a folder as git does, with a slash at the end of each subfolder."""
    paths = []
    with os.scandir(worktree.path / folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                paths.append(f"{folder}{entry.name}/")
            else:
                paths.append(f"{folder}{entry.name}")
    return paths


def _untracked(git: Git, *options: str) -> set[str]:
    return set(git.fields("ls-files", "-z", "--others", "--exclude-standard", *options))


def _setup_stamp(worktree: Worktree, settings: Settings) -> str:
    """Return a digest of `setup` and its inputs. Without `setup_inputs` it is empty, and `setup` always runs."""
    if not settings.setup or not settings.setup_inputs:
        return ""
    paths = list_matching(worktree.git, settings.setup_inputs, "--cached", "--others", "--exclude-standard")
    paths += filter_matching(settings.setup_inputs, worktree.slot.copied)
    inputs = [f"{path} {file_digest(worktree.path / path)}" for path in sorted(set(paths))]
    return files.digest("\0".join([settings.setup, *inputs]).encode(errors="replace"))
