"""Keeps a queue's own files small as its history grows: packs its repository and mirror, and drops the oldest logs.

Commits go on meanwhile, since the audit lock is not held while git packs. A crash at any point loses nothing: git
deletes an object's old copy only when the new pack is complete.
"""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.store.audit import mirror
from mdfleet.store.audit.repository import audit_lock, queue_git
from mdfleet.store.task_file import modified_at
from mdfleet.system import files
from mdfleet.system.locks import Lock

_MAX_MIRROR_PACKS = 100  # Each commit adds one.
_MAX_LOOSE_OBJECTS = 1000  # Each takes at least one block of the disk.
_SAMPLED_FOLDERS = 16  # of the 256 over which git spreads the loose objects evenly
_MAX_REFLOG_LINES = 1000
_MAX_LOG_BYTES = 512 * 1024**2
_ABANDONED_SECONDS = 3600


def is_due(layout: Layout) -> bool:
    """This only lists a few small folders, so every command can ask."""
    objects = layout.root / ".git" / "objects"
    sampled = [name for number in range(_SAMPLED_FOLDERS) for name in files.list_folder(objects / f"{number:02x}")]
    loose = sum(not name.startswith("tmp_") for name in sampled) * 256 // _SAMPLED_FOLDERS
    packs = sum(name.endswith(".idx") for name in files.list_folder(layout.mirror / "objects" / "pack"))
    return (loose > _MAX_LOOSE_OBJECTS or packs > _MAX_MIRROR_PACKS) and not _lock(layout).is_held()


def run_if_due(layout: Layout) -> None:
    lock = _lock(layout)
    if not is_due(layout) or not lock.try_acquire():
        return
    try:
        _drop_oldest_logs(layout)
        _shorten_reflogs(layout)
        for git_dir in (layout.root / ".git", layout.mirror):
            _delete_abandoned_packs(git_dir)
        # Unlike `git gc`, this combines only the recent objects, and leaves most of the history alone.
        repack = ("repack", "--quiet", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")
        queue_git(layout)(*repack)
        if mirror.exists(layout):
            mirror.mirror_git(layout.mirror)(*repack)
    finally:
        lock.release()


def _lock(layout: Layout) -> Lock:
    return Lock(layout.private / "housekeeping.lock")


def _drop_oldest_logs(layout: Layout) -> None:
    names = files.list_folder(layout.logs)
    logs = []
    for name, signature in zip(names, files.signatures(layout.logs, names), strict=True):
        if signature:
            logs.append((modified_at(signature), signature[1], name))
    kept_bytes = 0
    for _, size, name in sorted(logs, reverse=True):
        kept_bytes += size
        if kept_bytes > _MAX_LOG_BYTES:
            files.remove(layout.logs / name)


def _shorten_reflogs(layout: Layout) -> None:
    """`git reflog expire` would lock HEAD, and if it were killed, that lock would stop every later commit."""
    folder = layout.root / ".git" / "logs"
    with audit_lock(layout):
        for reflog in [*folder.glob("HEAD"), *folder.glob("refs/heads/main")]:
            lines = reflog.read_bytes().splitlines(keepends=True)
            if len(lines) > _MAX_REFLOG_LINES:
                files.atomic_write(reflog, b"".join(lines[-_MAX_REFLOG_LINES:]))


def _delete_abandoned_packs(git_dir: Path) -> None:
    """Delete the partial packs that a killed git has left. A recent one may belong to a git that is still at work."""
    folder = git_dir / "objects" / "pack"
    for path in [*folder.glob("tmp_*"), *folder.glob(".tmp-*")]:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
