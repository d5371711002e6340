"""Selecting paths in a checkout by pattern, quickly enough for tens of thousands of files."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from mdfleet.git.command import Git
from mdfleet.model import globs


def parent_folders(paths: Iterable[str]) -> set[str]:
    """Return every folder that contains one of `paths` at any depth, except the top of the checkout."""
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def top_level_names(paths: Iterable[str]) -> list[str]:
    return sorted({path.partition("/")[0] for path in paths})


def list_matching(git: Git, patterns: Sequence[str], *options: str) -> list[str]:
    """Return the files from `git ls-files` that match. Git searches only the folders that the patterns lead to."""
    if not patterns:
        return []
    roots = {globs.root(pattern) or "." for pattern in patterns}
    listed = git.fields("--literal-pathspecs", "ls-files", "-z", *options, "--", *roots)
    return filter_matching(patterns, [path for path in listed if not path.endswith("/")])


def filter_matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Return the paths that match. Matching is slow, so whole folders are matched at once where possible."""

    @functools.cache
    def matches_whole_folder(folder: str) -> bool:
        if not folder:
            return False
        parent, _, name = folder.rpartition("/")
        if matches_whole_folder(parent):
            return True
        # A pattern like `*.js` matches a folder named `chart.js`, but not the files in that folder.
        return "." not in name and globs.matches(patterns, folder)

    roots = tuple(globs.root(pattern) for pattern in patterns)
    matched = []
    for path in paths:
        if not path.startswith(roots):
            continue
        if matches_whole_folder(path.rpartition("/")[0]) or globs.matches(patterns, path):
            matched.append(path)
    return matched
