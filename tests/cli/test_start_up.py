"""Commands import only what they use."""

import pytest

SLOW = {"git", "psutil", "rich", "sqlite3", "subprocess", "tomlkit", "watchdog", "yaml"}


def imported_by(fleet, *args):
    report = fleet.cli(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in imported
    return imported


@pytest.mark.parametrize("command", ["tasks", "ready"])
def test_reading_the_board_imports_nothing_slow(fleet, command):
    fleet.drop("a")
    assert not imported_by(fleet, command, "--json") & SLOW


def test_help_imports_none_of_the_operations_that_it_only_describes(bare):
    unused = {"mdfleet.api.by_hand", "mdfleet.api.comparisons", "mdfleet.doctor", "mdfleet.importers", "rich"}
    assert not imported_by(bare, "--help") & unused
