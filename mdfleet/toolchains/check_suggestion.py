"""Guessing the command that runs a project's tests."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.system import files

# Each row has a file that identifies a kind of project, a pattern that the file must match, and the check to suggest.
_CHECKS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pytest.ini", "", "pytest -q"),
    ("pyproject.toml", "", "pytest -q"),
    ("setup.py", "", "pytest -q"),
    ("pom.xml", "", "mvn -q test"),
    ("gradlew", "", "./gradlew test"),
)


def suggest_check(project: Path) -> str | None:
    """Return the command that most likely runs the project's tests."""
    for name, pattern, check in _CHECKS:
        if (project / name).is_file() and re.search(pattern, files.read_text(project / name), re.MULTILINE):
            return check
    if any(project.glob("tests/test_*.py")) or any(project.glob("test_*.py")):
        return "pytest -q"
    return None
