"""The ignored files that a task's agent wrote. They do not land, which is a surprise if they are its work."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdfleet.git.paths import folders_of
from mdfleet.git.snapshot import Snapshot
from mdfleet.git.worktree import Slot, Worktree

# The names of dependency folders, caches and build output.
_GENERATED = """
    node_modules bower_components .yarn .pnpm-store .pnp.* .next .nuxt .svelte-kit .turbo .nyc_output *.tsbuildinfo
    __pycache__ *.py[cod] *.egg-info .eggs .tox .nox .hypothesis .ipynb_checkpoints .coverage .coverage.* htmlcov
    .*cache .gradle .terraform .dart_tool _build CMakeFiles *.o *.a *.so *.dylib *.class *.log .DS_Store *.swp
"""
# These are generated at the top of a project or a package. Elsewhere they may well hold sources.
_GENERATED_AT_THE_TOP = ("build", "dist", "out", "target", "vendor", "deps", "coverage", "coverage.xml")
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
# A folder with one of these is a virtual environment or a cache, whatever its name.
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
_IS_GENERATED = re.compile("|".join(map(fnmatch.translate, _GENERATED.split())))
_MOST_IN_A_FOLDER = 10
_MOST = 50


def written(worktree: Worktree, snapshot: Snapshot) -> list[str]:
    """Up to 50 ignored files that the agent made or changed in any run of its task. It starts no git.

    A folder, which ends in a slash, stands for more than ten such files in it.
    """
    slot = worktree.slot
    if not slot.leased_at:  # lent by a release that did not note when
        return []
    given = set(slot.copied)
    found = []
    for entry in snapshot.ignored:
        path = entry.rstrip("/")
        if any(_is_generated(worktree.path, folder) for folder in folders_of([path])):
            continue
        changes = _change_times(worktree.path, path)
        own = [file for file, changed in changes if file not in given and _is_agents(slot, changed)]
        if len(own) > _MOST_IN_A_FOLDER:
            own = [f"{os.path.commonpath(own)}/"]
        found += own
    return _collapsed(found)[:_MOST]


def _change_times(top: Path, start: str) -> Iterator[tuple[str, int]]:
    """Each file at or under `start` that is not generated. Links are not followed."""
    pending = [start]
    while pending:
        path = pending.pop()
        if _is_generated(top, path):
            continue
        with contextlib.suppress(OSError):  # it is unreadable, or a process has just deleted it
            place = f"{top}/{path}"
            if os.path.islink(place) or not os.path.isdir(place):
                yield path, os.lstat(place).st_ctime_ns
                continue
            names = os.listdir(place)
            if not any(marker in names for marker in _MARKERS):
                pending += [f"{path}/{name}" for name in names]


def _is_generated(top: Path, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    if name in _GENERATED_AT_THE_TOP:
        return not folder or any((top / folder / manifest).exists() for manifest in _MANIFESTS)
    return bool(_IS_GENERATED.match(name))


def _is_agents(slot: Slot, changed: int) -> bool:
    """Whether a file that changed at that time did so during this task, and not during `setup`."""
    during_setup = any(start <= changed and (not end or changed <= end) for start, end in slot.setup_times)
    return changed >= slot.leased_at and not during_setup


def _collapsed(paths: Sequence[str]) -> list[str]:
    """For files that are ignored one by one, as by `*.csv`."""
    counts = Counter(os.path.dirname(path) for path in paths)
    crowded = {folder for folder, count in counts.items() if folder and count > _MOST_IN_A_FOLDER}
    single = {path for path in paths if os.path.dirname(path) not in crowded}
    return sorted(single.union(f"{folder}/" for folder in crowded))
