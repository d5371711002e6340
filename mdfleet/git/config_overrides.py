"""Git settings that mdfleet overrides in its worktrees, because the user's values could hide an agent's work."""

from __future__ import annotations

import contextlib
import functools
import stat
import tempfile
from pathlib import Path

from mdfleet.git.command import config_options

_ACCURATE_CONFIG = {
    # Other values of these settings trade accuracy for speed, so that git can miss an edit.
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    # An index in one file can be copied, and leaves no other file behind.
    "core.splitIndex": "false",
    # Agents and checks must see the whole commit.
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    # core.safecrlf refuses to add a file whose line endings git would convert.
    "core.safecrlf": "false",
}
ACCURATE = config_options(_ACCURATE_CONFIG)


@functools.cache
def for_worktrees_in(folder: Path) -> tuple[str, ...]:
    """Return git's options for the worktrees in `folder`.

    The repository's config describes the file system of the user's checkout. `folder` may be on a different file
    system, so its abilities are probed.
    """
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as scratch:
        file = Path(scratch, "file")
        file.touch()
        abilities = {
            "core.fileMode": _supports_executable_bit(file),
            "core.symlinks": _supports_symlinks(file),
            "core.ignoreCase": file.with_name("FILE").exists(),
        }
    return ACCURATE + config_options({key: str(value).lower() for key, value in abilities.items()})


def _supports_executable_bit(new_file: Path) -> bool:
    if new_file.stat().st_mode & stat.S_IXUSR:
        return False
    with contextlib.suppress(OSError):
        new_file.chmod(stat.S_IRWXU)
    return bool(new_file.stat().st_mode & stat.S_IXUSR)


def _supports_symlinks(file: Path) -> bool:
    link = file.with_name("link")
    with contextlib.suppress(OSError):
        link.symlink_to(file.name)
    return link.is_symlink()
