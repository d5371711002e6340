"""The machine as a sandbox shows it: read-only, with its own temporary folders and none of the user's sockets."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from mdfleet.sandbox import mounts, secrets, support
from mdfleet.sandbox.mounts import Mount

_RUN = Path("/run")
_ACCELERATORS = ("nvidia*", "dri", "kfd", "dxg", "accel*")


def mounts_for(env: Mapping[str, str], checkout: Path, needed: Iterable[str | Path]) -> list[Mount]:
    """`needed` are paths that must be readable even if they lie in a temporary folder, as programs on PATH must."""
    search_paths = os.pathsep.join([env.get("PATH", ""), os.environ.get("PYTHONPATH", "")]).split(os.pathsep)
    own_program = [sys.executable, sys.prefix, __file__]
    named = [*needed, checkout, Path.home(), env.get("HOME", ""), "/etc/resolv.conf", *search_paths, *own_program]
    paths = [Path(path) for path in dict.fromkeys(named) if os.path.isabs(path) and os.path.exists(path)]
    paths += secrets.existing(paths)

    found = [*support.BASE, mounts.temporary(_RUN)]
    for pattern in _ACCELERATORS:
        found += [Mount(device, ("--dev-bind", device)) for device in Path("/dev").glob(pattern)]
    found += [_show_in_run(path) for path in paths if _RUN in path.parents]

    temporary = secrets.existing(Path(folder) for folder in ("/tmp", "/var/tmp", env.get("TMPDIR") or "/tmp"))
    temporary = [folder for folder in temporary if not folder.is_relative_to(checkout)]
    for folder in temporary:
        tops = {path.relative_to(folder).parts[0] for path in paths if folder in path.parents}
        found += [mounts.read_only(folder / top) for top in sorted(tops)]
    return [*found, *map(mounts.temporary, temporary)]


def _show_in_run(path: Path) -> Mount:
    """Only the path itself is shown, since the folders of /run hold the sockets of Docker, systemd and the desktop."""
    real = path.resolve()
    if real != path:
        return mounts.symlink(real, path)
    return mounts.read_only(path)
