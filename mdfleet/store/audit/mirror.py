"""A copy of the queue's history under `$MDFLEET_HOME`, from which a deleted queue can be restored."""

from __future__ import annotations

from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import is_disk_full
from mdfleet.git.command import NO_HOOKS, Git, GitError
from mdfleet.system import files

_BRANCH = "refs/heads/main"
# Packing is made fast, and the search for deltas is left to `git repack`.
_PACK_OPTIONS = ("--quiet", "--revs", "--non-empty", "--window=0", "--compression=1")
# Git's sparse walk skips the folders that are unchanged, but compares all the entries of `notes/` for each commit.
# Past this many events, one walk through everything is faster, whatever the size of the queue.
_MOST_EVENTS_FOR_SPARSE_WALK = 30


def exists(layout: Layout) -> bool:
    return (layout.mirror / "HEAD").exists()


def update(layout: Layout, commit: str, new_events: int = 0) -> None:
    """Copy `commit` and its history to the mirror. A damaged mirror is replaced."""
    source = layout.root / ".git"
    walk = "--sparse" if new_events <= _MOST_EVENTS_FOR_SPARSE_WALK else "--no-sparse"
    try:
        _copy_history(source, layout.mirror, commit, walk)
    except GitError as error:
        if is_disk_full(error):
            for partial_pack in layout.mirror.glob("objects/pack/tmp_*"):
                partial_pack.unlink()
            raise
        # The damage may be in the queue instead, so the mirror is deleted only once a new one is complete.
        replacement = layout.mirror.with_suffix(".new")
        files.remove(replacement)
        _copy_history(source, replacement, commit, walk)
        files.remove(layout.mirror)
        files.rename(replacement, layout.mirror)


def _copy_history(source: Path, mirror: Path, commit: str, walk: str) -> None:
    """Copy the new objects as one pack. `git fetch` would take seven processes, and walk every folder of `notes/`."""
    if (mirror / "HEAD").exists():
        revisions = f"{commit}\n^{_BRANCH}\n"
        old_tip = f"{_BRANCH}^0"  # This makes `update-ref` fail if the mirror has lost its last commit.
    else:
        mirror.mkdir(parents=True, exist_ok=True)
        Git(mirror)("init", "--quiet", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1")
        revisions = f"{commit}\n"
        old_tip = ""
    _copy_shallow_boundary(source, mirror)

    git = mirror_git(mirror)
    env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quote(source / "objects")}
    git("pack-objects", *_PACK_OPTIONS, walk, "objects/pack/pack", stdin=revisions, env=env)
    git("update-ref", _BRANCH, commit, old_tip)


def _copy_shallow_boundary(source: Path, mirror: Path) -> None:
    """The mirror keeps its earlier boundary too, since it never gets the older commits that the queue fetches."""
    boundary = files.read_text(source / "shallow").split()
    if boundary:
        commits = {*boundary, *files.read_text(mirror / "shallow").split()}
        files.atomic_write(mirror / "shallow", "".join(f"{commit}\n" for commit in sorted(commits)))


def mirror_git(mirror: Path) -> Git:
    return Git(mirror, (*NO_HOOKS, "--git-dir=."))


def _quote(path: Path) -> str:
    """Git splits a list of object folders at colons, except within quotes."""
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
