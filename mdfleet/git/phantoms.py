"""Detecting phantom changes: files that git calls modified, although they contain exactly what a checkout writes.

A phantom arises when converting a file on checkout and again on `git add` gives a different blob. Examples are a file
that was committed with CRLF before it got the `text` attribute, and a notebook that was committed before its filter
was set up.
"""

from __future__ import annotations

import filecmp
import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from mdfleet.git import index
from mdfleet.git.command import Git, nul_separated
from mdfleet.git.trees import Change
from mdfleet.system import files

_MAX_READ_BYTES = 4 * 1024**2


def find(git: Git, commit: str, paths: Collection[str]) -> set[str]:
    """Return the `paths` whose contents are what checking out `commit` would write. Modes are not compared."""
    paths = [path for path in paths if (git.folder / path).is_file() and not (git.folder / path).is_symlink()]
    if not paths:
        return set()
    with index.of_commit(git, commit) as git, tempfile.TemporaryDirectory(prefix="mdfleet-") as fresh:
        # Git does not write a file that is not in the commit, or that a filter refuses. Such a file is no phantom.
        git.attempt("checkout-index", f"--prefix={fresh}/", "-z", "--stdin", stdin=nul_separated(paths))
        return {path for path in paths if _has_same_contents(Path(fresh, path), git.folder / path)}


def matches_blob(file: Path, blob: str) -> bool:
    """Whether a file is known to contain exactly this blob, with no conversion. This does not run git."""
    contents = files.read_regular_file(str(file), _MAX_READ_BYTES)
    return contents is not None and files.digest(contents) == blob


def is_possible(checkout: Path, common_dir: Path, change: Change) -> bool:
    """Whether a change could be a phantom. It cannot if git added the file unconverted and no filter applies."""
    if not matches_blob(checkout / change.path, change.blob):
        return True
    attribute_files = [checkout / folder / ".gitattributes" for folder in Path(change.path).parents]
    attribute_files.append(common_dir / "info/attributes")
    return any("filter=" in files.read_text(file) for file in attribute_files)


def _has_same_contents(fresh: Path, file: Path) -> bool:
    if fresh.is_symlink():  # With core.symlinks off, git writes a symlink as a file that contains the link's target.
        return files.read_regular_file(str(file), _MAX_READ_BYTES) == os.fsencode(os.readlink(fresh))
    return fresh.is_file() and filecmp.cmp(fresh, file, shallow=False)
