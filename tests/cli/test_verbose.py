"""`--verbose`, and what an unexpected error says without it."""

import platform
import subprocess
import sys

import pytest

from mdfleet import __version__
from mdfleet.config.layout import Layout
from support.fleet import MDFLEET

WITH_A_BUG = "import mdfleet; mdfleet.Fleet.tasks = lambda *_, **__: 1 / 0; import mdfleet.__main__"


def failure_of(fleet, *argv):
    """Return a failing command's standard error. `fleet.cli` would refuse a traceback."""
    result = subprocess.run(argv, cwd=fleet.repo, env=fleet.env, capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("command", ["--verbose task nothing", "task nothing --verbose", "lanes remove x --verbose"])
def test_the_versions_come_first_and_an_error_has_its_traceback(fleet, command):
    lines = failure_of(fleet, MDFLEET, *command.split()).splitlines()
    assert f"mdfleet {__version__}, Python {platform.python_version()}, git version" in lines[0]
    assert "Traceback (most recent call last):" in lines
    assert lines[-1].startswith("Error: no ")


def test_an_unexpected_error_asks_for_verbose_and_then_shows_its_traceback(fleet):
    plain = failure_of(fleet, sys.executable, "-P", "-c", WITH_A_BUG, "tasks")
    assert "Unexpected error: ZeroDivisionError" in plain
    assert "again with --verbose" in plain
    assert "Traceback" not in plain
    assert "Traceback" in failure_of(fleet, sys.executable, "-P", "-c", WITH_A_BUG, "tasks", "--verbose")


def test_start_passes_verbose_on_to_the_supervisor(fleet):
    fleet.cli("start", "--verbose")
    assert fleet.json("stop")["pid"]
    assert "git version" in (Layout(fleet.queue).state_dir / "supervisor.log").read_text()
