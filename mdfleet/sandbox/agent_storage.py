"""Showing a run its own account's agent folder, without letting it leave anything there that would run later."""

from __future__ import annotations

from pathlib import Path

from mdfleet.agents.protocol import Storage
from mdfleet.sandbox import mounts, secrets
from mdfleet.sandbox.mounts import Mount
from mdfleet.sandbox.support import Support


def mounts_for(storage: Storage, support: Support) -> list[Mount]:
    """Only conversations and logins can be changed for good."""
    for folder in [*storage.folders, *storage.conversations]:
        folder.mkdir(parents=True, exist_ok=True)
    found = []
    for folder in secrets.existing(storage.folders):
        found += _discarding_writes(folder, support)
    lasting = secrets.existing([*storage.conversations, *storage.logins])
    return [*found, *map(mounts.writable, lasting)]


def _discarding_writes(folder: Path, support: Support) -> list[Mount]:
    """Without an overlay, new files can be made in the folder, and its own entries are read-only."""
    if support.can_overlay(folder):
        return [mounts.temporary_overlay(folder)]
    entries = [entry for entry in folder.iterdir() if entry.exists()]
    return [mounts.temporary(folder), *map(mounts.read_only, entries)]
