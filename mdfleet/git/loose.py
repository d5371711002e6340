"""Writing a loose object or ref as git does. Starting git would take ten times as long, and each task needs several.

GitPython's writers do not flush to disk, so a power cut could leave an empty object in the user's repository.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import zlib
from pathlib import Path

from mdfleet.system import files

_SHA1_LENGTH = 40


def object_path(common_dir: Path, object_id: str) -> Path:
    return common_dir.joinpath("objects", object_id[:2], object_id[2:])


def write_object(common_dir: Path, kind: str, contents: bytes, other_id: str) -> str:
    """Return the new object's id. `other_id` is any id of the repository, whose length tells the hash function."""
    data = b"%b %d\0%b" % (kind.encode(), len(contents), contents)
    algorithm = "sha1" if len(other_id) == _SHA1_LENGTH else "sha256"
    object_id = hashlib.new(algorithm, data, usedforsecurity=False).hexdigest()
    path = object_path(common_dir, object_id)
    temporary = path.with_name(f"tmp_obj_{os.urandom(6).hex()}")  # `git gc` clears away what has such a name.
    _write(path, temporary, zlib.compress(data), mode=0o444)
    return object_id


def write_ref(common_dir: Path, ref: str, commit: str) -> None:
    """Raise OSError if the ref is locked, or is more than one file: it has a reflog, or is in a reftable."""
    if (common_dir / "reftable").exists() or (common_dir / "logs" / ref).exists():
        raise OSError(f"only git can write {ref}")
    _write(common_dir / ref, common_dir / f"{ref}.lock", f"{commit}\n".encode(), mode=0o666)


def _write(path: Path, temporary: Path, data: bytes, mode: int) -> None:
    """The file gets those bits of `mode` that its folder has. So a shared repository stays so under any umask."""
    with contextlib.suppress(FileExistsError):
        path.parent.mkdir()
        shutil.copymode(path.parent.parent, path.parent)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        temporary.chmod(mode & path.parent.stat().st_mode)
        files.flush(temporary)
        os.replace(temporary, path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise
