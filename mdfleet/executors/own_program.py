"""Keeps `mdfleet` working in a sandbox when it is installed in a folder that the task can change.

A task's `uv sync` would remove it from the project's `.venv`, and the pre-edit hook would then refuse every edit.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from mdfleet.executors import environment
from mdfleet.sandbox import mounts
from mdfleet.sandbox.mounts import Mount
from mdfleet.system import files

_ENVIRONMENT = Path("/run/mdfleet/python")
_PACKAGE = Path("/run/mdfleet/program/mdfleet")


def mounts_for(launcher: Path, changeable: Sequence[Path], scratch: Path) -> list[Mount]:
    """Show mdfleet again, read-only, and cover the launcher with one that runs it from there."""
    prefix, package = Path(sys.prefix).resolve(), Path(__file__).resolve().parents[1]
    if not any(path.is_relative_to(folder) for path in (prefix, package) for folder in changeable):
        return []
    found = [mounts.read_only(package, _PACKAGE)]
    python = Path(sys.executable)
    if python.is_relative_to(sys.prefix):
        python = _ENVIRONMENT / python.relative_to(sys.prefix)
        found.append(mounts.read_only(prefix, _ENVIRONMENT))
    script = scratch / "launcher"
    files.atomic_write(script, environment.launcher_script(str(python), str(_PACKAGE.parent)), mode=0o755)
    return [*found, mounts.read_only(script, launcher)]
