"""Undoes what a trial's agent wrote by running the metric, so that it reaches neither a commit nor the next trial."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from mdfleet.git import ignored
from mdfleet.git.command import nul_separated
from mdfleet.git.worktree import Worktree
from mdfleet.model import globs


def remove(worktree: Worktree, patterns: Sequence[str], owns: Sequence[str]) -> None:
    """`patterns` are the experiment's `artifacts`. An edit to a file that the trial `owns` is its work in any case."""
    for path in _untracked(worktree, patterns):
        if globs.matches(patterns, path) and not _is_provided(worktree, path):
            (worktree.path / path).unlink(missing_ok=True)
            _remove_empty_folders(worktree, path, patterns)

    git = worktree.git
    base = worktree.slot.base
    changed = git.fields("diff", "-z", "--name-only", "--no-renames", base, "--")
    added = set(git.fields("diff", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, "--"))
    not_work = [path for path in changed if path in added or not globs.matches(owns, path)]
    outputs = [path for path in not_work if globs.matches(patterns, path)]
    if outputs:
        restore = ("--literal-pathspecs", "restore", f"--source={base}", "--staged", "--worktree")
        git(*restore, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=nul_separated(outputs))


def _remove_empty_folders(worktree: Worktree, path: str, patterns: Sequence[str]) -> None:
    """A folder such as `outputs/run-3/` goes with its last file. `outputs/` stays, since a metric may expect it."""
    roots = {"", *map(globs.root, patterns), *map(os.path.dirname, patterns)}
    folder = os.path.dirname(path)
    with contextlib.suppress(OSError):  # The folder is not empty.
        while folder not in roots:
            (worktree.path / folder).rmdir()
            folder = os.path.dirname(folder)


def _untracked(worktree: Worktree, patterns: Sequence[str]) -> set[str]:
    """An ignored folder is entered only if a pattern names it, since `**/*.png` must not reach into `.venv/`."""
    listing = ("--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard")
    found = {*worktree.git.fields(*listing), *worktree.git.fields(*listing, "--ignored", "--directory")}
    roots = [root for root in map(globs.root, patterns) if root]
    if roots:
        found.update(worktree.git.fields(*listing, "--ignored", "--", *roots))
    return {path for path in found if not path.endswith("/")}


def _is_provided(worktree: Worktree, path: str) -> bool:
    """Whether `copy`, `link` or `setup` put the file there."""
    slot = worktree.slot
    if path in slot.copied or path in slot.made:
        return True
    if not any(f"{path}/".startswith(f"{installed.rstrip('/')}/") for installed in slot.installed):
        return False
    # `setup` may have made only the folder, as `mkdir outputs` does, and the trial the file.
    return path in slot.installed or not ignored.is_agents_change(slot, (worktree.path / path).lstat().st_ctime_ns)
