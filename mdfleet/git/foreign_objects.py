"""Adding the objects that a sandboxed process wrote to a repository. Each gets its id from its contents again."""

from __future__ import annotations

import hashlib
import logging
import os
import re
import shutil
import tempfile
from pathlib import Path

from mdfleet.errors import is_transient
from mdfleet.git.command import NO_HOOKS, Git, GitError
from mdfleet.system import folders

logger = logging.getLogger(__name__)

_OBJECT_FILE = r"objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/\w+-[0-9a-f]+\.(?:pack|idx))"
_LFS_FILE = r"lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}"


def adopt(top: Path, source: Path, git_dir: Path) -> None:
    """Add the git and LFS objects of the git folder `top/source` to `git_dir`. Links below `top` are not followed."""
    prefix = "".join(f"{re.escape(part)}/" for part in source.parts)
    pattern = re.compile(f"{prefix}(?:{_OBJECT_FILE}|{_LFS_FILE})")
    with tempfile.TemporaryDirectory(prefix="objects-", dir=top.parent) as scratch:
        for name, file in folders.open_regular_files(top, pattern):
            copy = Path(scratch, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as destination:
                shutil.copyfileobj(file, destination)

        git = Git(git_dir, (*NO_HOOKS, "--git-dir=."))
        if Path(scratch, source, "objects").exists():
            _adopt_git_objects(git, Path(scratch, source, "objects"))
        if Path(scratch, source, "lfs").exists():
            _adopt_lfs_objects(git, Path(scratch, source, "lfs"))


def _adopt_git_objects(git: Git, objects: Path) -> None:
    env = {"GIT_OBJECT_DIRECTORY": str(objects)}
    try:
        ids = git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)", env=env)
        packed = git.attempt("pack-objects", "--quiet", "--stdout", "--window=0", stdin=f"{ids}\n", env=env)
        git("unpack-objects", "-q", "-r", stdin=packed.out)
    except GitError as error:
        if is_transient(error):
            raise
        logger.debug("damaged objects were left out; the work is read from its files", exc_info=True)


def _adopt_lfs_objects(git: Git, lfs: Path) -> None:
    storage = git.folder / (git.maybe("config", "--type=path", "lfs.storage") or "lfs")
    for source in lfs.glob("objects/*/*/*"):
        destination = storage / source.relative_to(lfs)
        with source.open("rb") as file:
            is_genuine = hashlib.file_digest(file, "sha256").hexdigest() == source.name
        if is_genuine and not destination.exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            temporary = destination.with_name(f".{os.urandom(6).hex()}")
            shutil.move(source, temporary)  # The repository may be on another disk.
            temporary.rename(destination)
