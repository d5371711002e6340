"""File and folder names that mean the same thing in any project."""

from __future__ import annotations

import os
import re
from pathlib import Path

# A folder with one of these files is the top of a package.
PACKAGE_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
# Package managers install into folders with these names. A virtual environment may have any name.
DEPENDENCY_FOLDERS = ("node_modules", "bower_components", ".pnpm-store", ".tox")

_MAKES_VENV = re.compile(r"\buv (sync|run|venv)\b|\bpoetry (install|sync|run)\b|-m venv\b|\bvirtualenv\b")


def is_virtualenv(folder: Path | str) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg")


def makes_virtualenv(command: str) -> bool:
    """Whether a shell command makes a virtual environment if there is none."""
    return bool(_MAKES_VENV.search(command))
