"""Finding the ignored files that an agent wrote. They do not land, which surprises the user if they are real work."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mdfleet.git.paths import parent_folders
from mdfleet.git.slot import Slot
from mdfleet.git.snapshot import Snapshot
from mdfleet.git.worktree import Worktree
from mdfleet.toolchains.conventions import DEPENDENCY_FOLDERS, PACKAGE_MANIFESTS

_CACHES_AND_BUILD_OUTPUT = """
    .yarn .pnp.* .next .nuxt .svelte-kit .turbo .nyc_output *.tsbuildinfo
    __pycache__ *.py[cod] *.egg-info .eggs .nox .hypothesis .ipynb_checkpoints .coverage .coverage.* htmlcov
    .*cache .gradle .terraform .dart_tool _build CMakeFiles *.o *.a *.so *.dylib *.class *.log .DS_Store *.swp
"""
_GENERATED_PATTERNS = (*DEPENDENCY_FOLDERS, *_CACHES_AND_BUILD_OUTPUT.split())
_GENERATED_NAME = re.compile("|".join(fnmatch.translate(pattern) for pattern in _GENERATED_PATTERNS))
# These names are build output at the top of a project or a package. Elsewhere such a folder may contain sources.
_GENERATED_AT_THE_TOP = ("build", "dist", "out", "target", "vendor", "deps", "coverage", "coverage.xml")
# A folder with one of these files is a virtual environment or a cache, whatever its name.
_GENERATED_FOLDER_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
_MAX_PER_FOLDER = 10
_MAX_PATHS = 50


def written_by_agent(worktree: Worktree, snapshot: Snapshot) -> list[str]:
    """List up to 50 ignored files that the agent made or changed in any run of its task. This does not run git.

    More than ten such files in one folder are listed as that folder, with a trailing slash.
    """
    if not worktree.slot.leased_at:  # An earlier release leased the worktree, and did not record the time.
        return []
    found = []
    for entry in snapshot.ignored:
        agents_files = _agents_files(worktree, entry)
        if len(agents_files) > _MAX_PER_FOLDER:
            found.append(f"{os.path.commonpath(agents_files)}/")
        else:
            found += agents_files
    return _collapse_folders(found)[:_MAX_PATHS]


def holding_agents_files(worktree: Worktree, snapshot: Snapshot) -> list[str]:
    """List all the ignored files and folders in which the agent has made or changed something."""
    return [entry for entry in snapshot.ignored if _agents_files(worktree, entry)]


def _agents_files(worktree: Worktree, entry: str) -> list[str]:
    path = entry.rstrip("/")
    for folder in parent_folders([path]):
        has_marker = any((worktree.path / folder / marker).exists() for marker in _GENERATED_FOLDER_MARKERS)
        if has_marker or _is_generated(worktree.path, folder):
            return []
    slot = worktree.slot
    times = _change_times(worktree.path, path)
    changed = [file for file in times if is_agents_change(slot, times[file])]
    if not changed:
        return []
    return sorted(set(changed).difference(slot.copied))


def _change_times(root: Path, start: str) -> dict[str, int]:
    """Map each file at or under `start` to its change time, skipping generated files. Symlinks are not followed."""
    times = {}
    pending = [start]
    while pending:
        path = pending.pop()
        if _is_generated(root, path):
            continue
        absolute = f"{root}/{path}"
        with contextlib.suppress(OSError):  # The path is unreadable, or a process has just deleted it.
            if os.path.islink(absolute) or not os.path.isdir(absolute):
                times[path] = os.lstat(absolute).st_ctime_ns
                continue
            names = os.listdir(absolute)
            if not any(marker in names for marker in _GENERATED_FOLDER_MARKERS):
                pending += [f"{path}/{name}" for name in names]
    return times


def _is_generated(root: Path, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    if name in _GENERATED_AT_THE_TOP:
        return not folder or any((root / folder / manifest).exists() for manifest in PACKAGE_MANIFESTS)
    return bool(_GENERATED_NAME.match(name))


def is_agents_change(slot: Slot, changed_at: int) -> bool:
    """Whether a change was made during this task, and not during `setup`."""
    for start, end in slot.setup_times:
        if start <= changed_at and (not end or changed_at <= end):
            return False
    return changed_at >= slot.leased_at


def _collapse_folders(paths: Sequence[str]) -> list[str]:
    """Replace many files with their folder. Git lists files one by one if a rule like `*.csv` ignores them."""
    counts = Counter(os.path.dirname(path) for path in paths)
    collapsed = set()
    for path in paths:
        folder = os.path.dirname(path)
        if folder and counts[folder] > _MAX_PER_FOLDER:
            collapsed.add(f"{folder}/")
        else:
            collapsed.add(path)
    return sorted(collapsed)
