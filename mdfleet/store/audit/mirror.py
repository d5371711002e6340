"""A copy of the queue's history under `$MDFLEET_HOME`, which outlives the queue's folder."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import is_disk_full
from mdfleet.git.command import NO_HOOKS, Git, GitError
from mdfleet.system import files

_BRANCH = "refs/heads/main"
_MOST_PACKS = 100
_QUICKLY = ("--sparse", "--window=0", "--compression=1")  # `repack` looks for the deltas


def update(layout: Layout, commit: str) -> None:
    try:
        _copy(layout.root / ".git", layout.mirror, commit)
    except GitError as error:
        if is_disk_full(error):
            for half in layout.mirror.glob("objects/pack/tmp_*"):
                half.unlink()
            raise
        # It is replaced only by a whole copy, since it may be the queue that is damaged.
        files.remove(fresh := layout.mirror.with_suffix(".new"))
        _copy(layout.root / ".git", fresh, commit)
        files.remove(layout.mirror)
        files.rename(fresh, layout.mirror)


def _copy(source: Path, mirror: Path, commit: str) -> None:
    """Copy what is new as one pack. A fetch would take seven processes, and walk every folder of `notes/`."""
    git, known = _git(mirror), (mirror / "HEAD").exists()
    if not known:
        mirror.mkdir(parents=True, exist_ok=True)
        Git(mirror)("init", "--quiet", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1")
    if boundary := files.read_text(source / "shallow"):
        # The old one stays, since what the queue has fetched from behind it is not copied.
        commits = {*boundary.split(), *files.read_text(mirror / "shallow").split()}
        files.atomic_write(mirror / "shallow", "".join(f"{last}\n" for last in sorted(commits)))
    pack = ("pack-objects", *_QUICKLY, "--quiet", "--revs", "--non-empty", "objects/pack/pack")
    borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(source / "objects")}
    git(*pack, stdin=f"{commit}\n^{_BRANCH}\n" if known else f"{commit}\n", env=borrowed)
    git("update-ref", _BRANCH, commit, f"{_BRANCH}^0" if known else "")  # which fails if it has lost its last commit


def exists(layout: Layout) -> bool:
    return (layout.mirror / "HEAD").exists()


def is_cluttered(layout: Layout) -> bool:
    return sum(name.endswith(".idx") for name in files.names_in(layout.mirror / "objects/pack")) > _MOST_PACKS


def repack(layout: Layout, queue: Git) -> None:
    """Roll up what has gathered in both repositories. Unlike `git gc`, this leaves the bulk of the history alone."""
    for git in (queue, _git(layout.mirror)):
        git("repack", "--quiet", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")


def _git(mirror: Path) -> Git:
    return Git(mirror, (*NO_HOOKS, "--git-dir=."))


def _quoted(path: os.PathLike[str]) -> str:
    """Or a colon in it would end it."""
    return '"' + os.fspath(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
