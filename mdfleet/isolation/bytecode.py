"""The folder in which overlays keep compiled modules. Python repeats each source folder's absolute path inside it."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.system import files


def folder_in(pool_folder: Path) -> Path:
    return pool_folder / "bytecode"


def prune(pool_folder: Path) -> None:
    """Delete the bytecode of folders that are gone, such as deleted worktrees and the temporary folders of tests."""
    top = folder_in(pool_folder)
    for parent, subfolders, _ in os.walk(top):
        for name in subfolders:
            folder = Path(parent, name)
            if not os.path.isdir("/" / folder.relative_to(top)):
                files.remove(folder)
