"""Phantom changes: files that git calls modified, though they hold just what a checkout writes.

They arise where converting a file on the way out and in again gives another blob. Examples are a file that was
committed with CRLF before it got the `text` attribute, and a notebook that was committed before its filter was set up.
"""

from __future__ import annotations

import filecmp
import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from mdfleet.git import git_settings
from mdfleet.git.command import NO_HOOKS, Git, nul_separated
from mdfleet.git.trees import Change
from mdfleet.system import files

_HASH_AT_MOST = 4 * 1024**2


def among(git: Git, commit: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` whose contents are what checking out `commit` would write. Modes are not compared."""
    paths = [path for path in paths if (git.folder / path).is_file() and not (git.folder / path).is_symlink()]
    if not paths:
        return set()
    with tempfile.TemporaryDirectory(prefix="mdfleet-") as scratch:
        fresh = Path(scratch, "files")
        spare = Git(git.folder, (*NO_HOOKS, *git.options, *git_settings.ACCURATE), Path(scratch, "index"))
        spare("read-tree", commit)
        # A file that is not in the commit, or that a filter refuses, is not written, and so is no phantom.
        spare.attempt("checkout-index", f"--prefix={fresh}/", "-z", "--stdin", stdin=nul_separated(paths))
        return {path for path in paths if _same(fresh / path, git.folder / path)}


def holds_blob(file: Path, blob: str) -> bool:
    """Whether a file is known to hold exactly that blob, with no conversion. It needs no git."""
    contents = files.read_plain(str(file), _HASH_AT_MOST)
    return contents is not None and files.digest(contents) == blob


def may_be_one(checkout: Path, common_dir: Path, change: Change) -> bool:
    """False for an ordinary edit: git took the file as it is, and no filter can have written it."""
    if not holds_blob(checkout / change.path, change.blob):
        return True
    attributes = [checkout / folder / ".gitattributes" for folder in Path(change.path).parents]
    return any("filter=" in files.read_text(file) for file in [*attributes, common_dir / "info/attributes"])


def _same(fresh: Path, file: Path) -> bool:
    if fresh.is_symlink():  # with core.symlinks off, git writes a link as a file that holds its target
        return files.read_plain(str(file), _HASH_AT_MOST) == os.fsencode(os.readlink(fresh))
    return fresh.is_file() and filecmp.cmp(fresh, file, shallow=False)
