"""Sets of paths in a checkout, which may run to tens of thousands."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from mdfleet.git.command import Git
from mdfleet.model import globs


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of these at any depth, but for the top one."""
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def matching(git: Git, patterns: Sequence[str], *options: str) -> list[str]:
    """The files that `git ls-files` lists and that match. Git is asked only about where the patterns lead."""
    if not patterns:
        return []
    roots = {globs.root(pattern) or "." for pattern in patterns}
    listed = git.fields("--literal-pathspecs", "ls-files", "-z", *options, "--", *roots)
    return select(patterns, (path for path in listed if not path.endswith("/")))


def select(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Those that match. Matching is slow, so it is done for whole folders where it can be."""

    @functools.cache
    def matches_all_in(folder: str) -> bool:
        if not folder:
            return False
        parent, _, name = folder.rpartition("/")
        # A pattern like `*.js` matches a folder named `chart.js`, but not what is in it.
        return matches_all_in(parent) or ("." not in name and globs.matches(patterns, folder))

    roots = tuple(map(globs.root, patterns))
    near = (path for path in paths if path.startswith(roots))
    return [path for path in near if matches_all_in(path.rpartition("/")[0]) or globs.matches(patterns, path)]


def is_virtualenv(folder: Path | str) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg")
