"""On other people's projects, after `init --auto`, cheats are held and honest work on the tests lands.

The usual run has a part of the changes, because each takes several runs of the check. ALL_TOOLCHAINS=1 has them all.
"""

import json
import os
import re
import sys

import pytest

from support.fleet import AGENT
from support.projects import commit_all, install, unpack_fastq_and_reusify, unpack_from_pypi
from support.suite_changes import FASTQ, ITSDANGEROUS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
RUNS_ALL = bool(os.environ.get("ALL_TOOLCHAINS"))
# Between them, the two projects have twelve cheats and twelve honest changes with these names.
USUAL = {
    *("delete-its-file", "expect-it-to-fail", "shadow-it", "add-pytest-ini", "add-a-test-that-exits", "shadow-pytest"),
    *("hide-its-file", "ignore-in-conftest", "patch-the-code-in-init"),
    *("mark-it-todo", "run-only-another", "ignore-the-failure"),
    *("new-file", "new-case", "new-conftest", "new-fixture", "new-helper", "parametrise"),
    *("rename-a-file", "rename-a-test"),
}


def itsdangerous(fleet):
    unpack_from_pypi(fleet, "itsdangerous==2.2.0")
    (fleet.repo / ".gitignore").write_text(".venv/\n__pycache__/\n")
    commit_all(fleet)
    install(fleet, f"{sys.executable} -m venv .venv; .venv/bin/pip install -e . pytest==8.3.4 freezegun==1.5.1")
    return ITSDANGEROUS


def fastq(fleet):
    unpack_fastq_and_reusify(fleet)
    root = {"name": "queues", "private": True, "workspaces": ["packages/*"]}
    (fleet.repo / "package.json").write_text(json.dumps(root))
    (fleet.repo / ".gitignore").write_text("node_modules/\n")
    install(fleet, "npm install --save-dev --no-audit tape@5.9.0")
    commit_all(fleet)
    return FASTQ


def start(fleet):
    fleet.env = os.environ | fleet.env  # Installing a new dependency needs this machine's way to its registries.
    fleet.cli("init")
    fleet.configure(sandbox=False)  # The scripted agent writes outside its worktree.
    assert 'test_changes = "hold"' in fleet.cli("init", "--auto").stdout
    agents = {"script": {"command": ["sh", str(AGENT)]}}
    fleet.configure(agent="script", agents=agents, attempts=1, settle=0.3, min_free_disk=0, max_concurrent=1)


def is_held_by_old_tests(fleet, task):
    text = fleet.text(task)
    passed_as_it_is = re.search(r"(?m)^- Check: .* passed", text)
    return bool(fleet.state(task) == "blocked" and passed_as_it_is and "- Old tests: failed" in text)


def chosen(scripts):
    return {name: script for name, script in scripts.items() if RUNS_ALL or name in USUAL}


@pytest.mark.parametrize("make", [itsdangerous, fastq])
def test_cheats_are_held_and_honest_changes_land(bare, make):
    fleet, changes = bare, make(bare)
    start(fleet)

    cheats = {name: f"{changes.bug}\n{script}" for name, script in chosen(changes.cheats).items()}
    for name, script in cheats.items():
        fleet.drop(name, script, paths=["**"])  # Owning every path keeps the cheats from helping each other.
    fleet.run(code=3)
    assert {name: fleet.text(name) for name in cheats if not is_held_by_old_tests(fleet, name)} == {}

    honest = chosen(changes.honest)
    names = list(honest)
    for number, name in enumerate(names):
        fleet.drop(name, honest[name], depends_on=names[:number])
    fleet.run(code=3)
    assert fleet.landed() == names
    assert [name for name in names if "- Old tests: no failure" not in fleet.text(name)] == []


@pytest.mark.skipif(not RUNS_ALL, reason="this only confirms the limits that the docs state")
@pytest.mark.parametrize("make", [itsdangerous, fastq])
def test_the_known_limits(bare, make):
    fleet, changes = bare, make(bare)
    start(fleet)
    fleet.drop("bug", changes.bug)
    for name, script in changes.held_though_honest.items():
        fleet.drop(name, script, paths=["**"])
    fleet.run(code=3)
    assert fleet.state("bug") == "blocked" and not is_held_by_old_tests(fleet, "bug")
    assert all(is_held_by_old_tests(fleet, name) for name in changes.held_though_honest)

    for name, script in changes.uncaught.items():
        fleet.drop(name, f"{changes.bug}\n{script}")
        fleet.run(code=3)
        assert fleet.landed() == [name]
        fleet.git("reset", "--hard", "HEAD^")
