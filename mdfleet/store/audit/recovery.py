"""Finishes an audit commit that was interrupted.

The marker, `committing.json`, exists while a commit is under way. Once the commit objects are written, the marker names
the last of them, the commit that they build on, and the journal entries that they cover.
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.git.command import OWN_IDENTITY
from mdfleet.store.audit.repository import git_dir_option, queue_git
from mdfleet.system import files

logger = logging.getLogger(__name__)

_GIT_TIMEOUT = 30  # seconds to wait for a git that the interrupted commit left running
_LOCK_TIMEOUT = 2  # seconds to wait for a lock file, which may belong to a git that the user is running
_POLL_INTERVAL = 0.02


def marker_path(layout: Layout) -> Path:
    return layout.private / "committing.json"


def mark_started(layout: Layout) -> None:
    files.write_cache(marker_path(layout), {"events": []})


def mark_written(layout: Layout, commit: str, base: str, journal_names: Iterable[str]) -> None:
    marker = {"events": list(journal_names), "commit": commit, "base": base}
    files.atomic_write(marker_path(layout), json.dumps(marker))


def mark_finished(layout: Layout) -> None:
    marker_path(layout).unlink(missing_ok=True)


def clear_journal(layout: Layout, journal_names: Iterable[str]) -> None:
    for name in journal_names:
        (layout.journal / name).unlink(missing_ok=True)


def recover(layout: Layout) -> None:
    """Call this with the audit lock held, if the marker exists."""
    logger.debug("Recovering from an interrupted audit commit")
    # Git outlives the process that started it. Lock files do not show that, since git may not have taken one yet.
    _wait_while(lambda: _is_git_running(layout), _GIT_TIMEOUT)
    _wait_while(lambda: _lock_files(layout), _LOCK_TIMEOUT)
    for lock_file in _lock_files(layout):
        lock_file.unlink(missing_ok=True)

    marker = files.read_json(marker_path(layout))
    commit = marker.get("commit")
    if not commit:
        return
    # Move HEAD to the commit, unless HEAD has moved already. If the interrupted `git update-ref` were still to run,
    # it could then change nothing, and so the events cannot be committed twice.
    git = queue_git(layout)
    base = marker.get("base")
    if base is None:  # The first release wrote one commit at a time.
        base = git.maybe("rev-parse", "--verify", "--quiet", f"{commit}^") or ""
    git.attempt("update-ref", "-m", "Finish an interrupted commit", "HEAD", commit, base, env=OWN_IDENTITY)
    if git.maybe("merge-base", "--is-ancestor", commit, "HEAD") is not None:
        clear_journal(layout, marker["events"])


def _wait_while(condition: Callable[[], object], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while condition() and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL)


def _is_git_running(layout: Layout) -> bool:
    import psutil

    our_arguments = {git_dir_option(layout), str(layout.mirror)}
    for process in psutil.process_iter(["cmdline"]):
        command = process.info["cmdline"] or []
        if command[:1] == ["git"] and "repack" not in command and our_arguments.intersection(command):
            return True
    return False


def _lock_files(layout: Layout) -> list[Path]:
    # `git fast-import` locks its pack with a `.keep` file. While that exists, it cannot write the same pack again.
    found = list(layout.root.glob(".git/objects/pack/*.keep"))
    for git_dir in (layout.root / ".git", layout.mirror):
        found += git_dir.glob("*.lock")
        found += git_dir.glob("refs/heads/*.lock")
    return found
