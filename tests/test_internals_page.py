"""docs/internals.md is the map of the code, so all that it names must exist."""

import re
from pathlib import Path

from mdfleet.model.states import Phase

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/internals.md").read_text()


def test_every_file_that_it_names_exists():
    files = [path.as_posix() for folder in ("mdfleet", "tests") for path in (ROOT / folder).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_it_names_every_package():
    packages = [path.parent.name for path in ROOT.glob("mdfleet/*/__init__.py")]
    assert [package for package in packages if f"`{package}/`" not in PAGE] == []


def test_its_diagram_has_every_phase():
    [diagram] = re.findall(r"(?s)```mermaid\n(.*?)```", PAGE)
    assert [phase for phase in Phase if f"--> {phase.replace(' ', '_')}:" not in diagram] == []
