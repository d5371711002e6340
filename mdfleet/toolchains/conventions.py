"""File and folder names that mean the same thing in any project."""

from __future__ import annotations

import os
from pathlib import Path

# A folder with one of these files is the top of a package.
PACKAGE_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
# Package managers install into folders with these names. A virtual environment may have any name.
DEPENDENCY_FOLDERS = ("node_modules", "bower_components", ".pnpm-store", ".tox")


def is_virtualenv(folder: Path | str) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg")
