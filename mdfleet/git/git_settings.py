"""The user's git settings that mdfleet overrides in its worktrees, since they would hide or refuse an agent's work."""

from __future__ import annotations

import contextlib
import functools
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

_SETTINGS = {
    # These trade accuracy for speed, so that git can miss an edit.
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    # An index in one file can be copied, and leaves no other file behind.
    "core.splitIndex": "false",
    # Agents and checks must see the whole commit.
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    # This refuses to add a file whose line endings git would convert.
    "core.safecrlf": "false",
}


def _as_options(settings: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(part for key, value in settings.items() for part in ("-c", f"{key}={value}"))


ACCURATE = _as_options(_SETTINGS)


@functools.cache
def for_worktrees_in(folder: Path) -> tuple[str, ...]:
    """Git's options for the worktrees in `folder`.

    The repository's config says what the file system of the user's checkout can do. This one may be another.
    """
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as scratch:
        file, link = Path(scratch, "file"), Path(scratch, "link")
        file.touch()
        born_executable = file.stat().st_mode & stat.S_IXUSR
        with contextlib.suppress(OSError):
            file.chmod(stat.S_IRWXU)
        with contextlib.suppress(OSError):
            link.symlink_to(file.name)
        abilities = {
            "core.fileMode": not born_executable and bool(file.stat().st_mode & stat.S_IXUSR),
            "core.symlinks": link.is_symlink(),
            "core.ignoreCase": file.with_name("FILE").exists(),
        }
    return ACCURATE + _as_options({key: str(able).lower() for key, able in abilities.items()})
