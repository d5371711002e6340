"""Showing a run its own account's agent folder, without letting it leave anything there that would run later."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from mdfleet.agents.protocol import Storage
from mdfleet.sandbox import mounts, secrets
from mdfleet.sandbox.mounts import Mount
from mdfleet.sandbox.support import Support
from mdfleet.system import files


def mounts_for(storage: Storage, support: Support, scratch: Path, all_accounts: Sequence[Path]) -> list[Mount]:
    """Only conversations and logins can be changed for good. `all_accounts` are the paths that the caller has hidden.

    Of two mounts on one path the later is used, so the order matters.
    """
    for folder in [*storage.folders, *storage.conversations]:
        folder.mkdir(parents=True, exist_ok=True)
    own = secrets.existing(storage.paths)
    others = [path for path in all_accounts if path not in own]

    found = []
    for folder in secrets.existing(storage.folders):
        found += _linked_entries(folder, others)
        found += _discarding_writes(folder, support, others)
    found += map(mounts.read_only, secrets.existing([*storage.files, *storage.programs]))
    found += map(_empty, secrets.existing(storage.private))
    for folder, name in storage.kept_with_task.items():
        found.append(mounts.writable(_real_folder(scratch / name), folder.resolve()))
    lasting = secrets.existing([*storage.conversations, *storage.logins])
    return [*found, *map(mounts.writable, lasting)]


def _linked_entries(folder: Path, others: Sequence[Path]) -> list[Mount]:
    """Users link one account's settings or plugins to another's, whose folder is hidden."""
    targets = secrets.existing(entry for entry in folder.iterdir() if entry.is_symlink())
    return [mounts.read_only(path) for path in targets if path not in others and set(path.parents).intersection(others)]


def _discarding_writes(folder: Path, support: Support, others: Sequence[Path]) -> list[Mount]:
    """Without an overlay, new files can be made in the folder, and its own entries are read-only."""
    if support.can_overlay(folder):
        return [mounts.temporary_overlay(folder)]
    found = [mounts.temporary(folder)]
    for entry in folder.iterdir():
        if entry.is_symlink():
            found.append(mounts.symlink(entry.readlink(), entry))
        elif entry not in others:
            # A lock or a temporary file may be gone by the time the sandbox starts.
            found.append(Mount(entry, ("--ro-bind-try", entry)))
    return found


def _empty(path: Path) -> Mount:
    """An empty folder or file that the program can write to."""
    if path.is_dir():
        return mounts.temporary(path)
    return Mount(path, ("--dev-bind", os.devnull))


def _real_folder(path: Path) -> Path:
    """An earlier run could have put a link in the folder's place, and the mount would follow it."""
    if path.is_symlink() or not path.is_dir():
        files.remove(path)
        path.mkdir()
    return path
