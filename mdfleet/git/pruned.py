"""Noticing and repairing what `git gc --prune=now` does to work under way.

That command deletes every object that nothing led to when it began, even if a ref or an index names it by its end.
"""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from mdfleet.git import loose
from mdfleet.git.command import Git, GitError
from mdfleet.git.repository import Repository
from mdfleet.system import files

# Git has many ways to say that an object is not there.
_MISSING_OBJECT = re.compile(
    r"(?i)missing \w+ object|bad (\w+ )?(object|revision)|invalid object|not a valid (\S+ )?object|not a tree"
    r"|(could not|unable to) (read|parse) (tree|commit|object|blob|sha1|[0-9a-f]{40})|non-?existent object"
    r"|not something we can merge|The repository has no|invalid reference: [0-9a-f]{40}"
    r"|objects/\S+: No such file"  # gc also deletes the temporary file of an object that is being written
)
# This starts a new git, because a running one still sees the objects in packs that have been deleted.
_WALK_OBJECTS = ("rev-list", "--objects", "--quiet")
_FEW_CHANGES = 20


def secure(repo: Repository, base: str, commit: str) -> None:
    """Raise GitError unless a commit on a ref has all the objects that it adds to `base`, and will keep them."""
    # A gc that began before the ref was set may yet delete them. It spares a pack that is newer than itself.
    if (repo.common_dir / "gc.pid").exists():
        pack = repo.common_dir / "objects/pack/pack"
        repo.git("pack-objects", "--quiet", "--revs", "--non-empty", str(pack), stdin=f"{commit}\n^{base}\n")
    if not _has_loose_objects(repo, base, commit):
        repo.git(*_WALK_OBJECTS, commit, f"^{base}", "--")


def _has_loose_objects(repo: Repository, base: str, commit: str) -> bool:
    """Whether this is a small commit on `base` whose objects are all there as files. That is the usual case."""
    if repo.sole_parent(commit) != base:
        return False
    changes = repo.changes(base, commit)
    if len(changes) > _FEW_CHANGES:
        return False
    folders = {folder for change in changes for folder in PurePosixPath(change.path).parents[:-1]}
    objects = [commit, *(repo.resolve(f"{commit}:{folder}") for folder in ("", *folders))]
    objects += [change.blob for change in changes if change.is_blob]
    return all(object_id and loose.object_path(repo.common_dir, object_id).exists() for object_id in objects)


def is_damaged(repo: Repository, work: str) -> bool:
    """Whether a piece of work is known to have lost some of its objects."""
    return _lacks_objects(repo.git, work, f"^{work}^")


def is_about_missing_object(error: BaseException) -> bool:
    return isinstance(error, GitError) and bool(_MISSING_OBJECT.search(error.output))


def forget_missing_objects(git: Git, admin: Path, base: str) -> None:
    """Delete a worktree's index, and point its HEAD at `base`, if they name missing objects. No file is changed."""
    if not _lacks_objects(git, "--single-worktree", "--indexed-objects", "HEAD", f"^{base}"):
        return
    files.remove(admin / "index")
    if _lacks_objects(git, "HEAD", f"^{base}"):
        # The reflog would make the user's `git gc` fail. It goes first, since only a broken HEAD leads here again.
        files.remove(admin / "logs/HEAD")
        git("-c", "core.logAllRefUpdates=false", "update-ref", "--no-deref", "HEAD", base)


def _lacks_objects(git: Git, *revisions: str) -> bool:
    try:
        git(*_WALK_OBJECTS, *revisions, "--")
    except GitError as error:
        return is_about_missing_object(error)
    return False
