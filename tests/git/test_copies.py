"""Large folders and links: `copy` and `link` give them to a worktree, and the user's own stay as they are."""

import os

import pytest

from mdfleet.doctor import queue
from mdfleet.doctor.inventory import Inventory
from mdfleet.git.provision import provision
from support.worktree import WorktreeDriver

WORKSPACE = """
    mkdir -p node_modules/dep node_modules/@scope node_modules/.bin node_modules/.cache "$OUT/store"
    echo dep > node_modules/dep/index.js; echo notes > node_modules/.package-lock.json; echo far > "$OUT/store/index.js"
    ln -s ../packages/own node_modules/own
    ln -s ../../packages/own node_modules/@scope/own
    ln -s "$PWD/packages/own" node_modules/absolute
    ln -s ../own/index.js node_modules/.bin/own
    ln -s ../../out/store node_modules/outside
"""
DATA = "mkdir -p data/raw; echo big > data/raw/rows; echo flat > 'data/a [1].csv'"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("settings", [{"copy": ("node_modules/**",)}, {"link": ("node_modules",)}], ids=str)
def test_a_workspaces_links_lead_to_the_worktrees_packages(bare, settings):
    driver = WorktreeDriver(bare.make_repo({".gitignore": "node_modules/\n", "packages/own/index.js": "theirs\n"}))
    bare.call("sh", "-ec", WORKSPACE)
    before = contents(bare.repo / "node_modules")
    for _ in range(2):
        driver.prepare(strict=True, **settings)
    driver.run("echo mine > packages/own/index.js; cd node_modules; echo > .package-lock.json; mkdir .cache")

    found = driver.run("cd node_modules; cat own/* @scope/own/* absolute/* .bin/own dep/* outside/*")
    assert found.split() == ["mine", "mine", "mine", "mine", "dep", "far"]
    assert driver.changed_paths() == ["packages/own/index.js"]

    driver.run("rmdir node_modules/.cache")
    driver.prepare()
    assert not (driver.worktree.path / "node_modules").exists()
    assert contents(bare.repo / "node_modules") == before


def test_a_copied_link_to_a_file_that_is_not_copied_still_has_its_contents(bare):
    driver = WorktreeDriver(bare.make_repo())
    bare.call("sh", "-ec", "echo secret > .env.local; ln -s .env.local .env")
    driver.prepare(copy=(".env",))
    assert driver.read(".env") == "secret\n"


def test_copies_are_renewed_only_when_either_side_has_changed(bare):
    driver = WorktreeDriver(bare.make_repo())
    bare.call("sh", "-ec", "mkdir deps; cd deps; for n in $(seq 120); do echo old > $n; done; touch -t 198510260815 *")
    driver.prepare(copy=("deps",))
    before = (driver.worktree.path / "deps/3").stat().st_ctime_ns
    bare.call("sh", "-ec", "echo new > deps/1; touch -t 198510260815 deps/1")
    driver.run("echo own > deps/2; touch work; echo more >> README.md")

    driver.prepare(copy=("deps",))

    assert driver.run("cat deps/1 deps/2").split() == ["new", "old"]
    assert (driver.worktree.path / "deps/3").stat().st_ctime_ns == before
    assert driver.changed_paths() == ["README.md", "work"]


@pytest.mark.parametrize(
    "tracked",
    [
        {".gitignore": "data/\n"},
        {".gitignore": "data/*\n!data/README.md\n", "data/README.md": "about\n"},
        {".gitignore": "data/raw/\n*.csv\n", "data/.gitkeep": ""},
        {"data/.gitignore": "raw/\n*.csv\n", "data/raw.md": ""},
        {".gitignore": "rows\n*.csv\n", "data/raw/.gitkeep": ""},
        {"README.md": "nothing is ignored\n"},
    ],
    ids=lambda tracked: " ".join(tracked),
)
def test_a_linked_folder_is_there_never_lands_and_is_never_harmed(bare, tracked):
    driver = WorktreeDriver(bare.make_repo(tracked))
    bare.call("sh", "-ec", DATA)
    before = contents(bare.repo / "data")
    for strict in (False, True):
        driver.prepare(strict, link=("data",))
        assert driver.run("cat data/raw/rows data/*.csv; git status --porcelain").split() == ["big", "flat"]
    assert os.path.samefile(driver.worktree.path / "data/raw/rows", bare.repo / "data/raw/rows")

    driver.run("touch work; git add -A; git add -f data; git commit -qm All")
    assert driver.changed_paths() == ["work"]
    driver.prepare(link=("data",))
    assert driver.changed_paths() == ["work"]

    driver.finish()
    driver.prepare(link=("data",))
    driver.prepare(strict=True)
    assert driver.run("git ls-files --others --directory; git status --porcelain") == ""
    driver.prepare(link=("data",))
    driver.worktree.discard()
    assert contents(bare.repo / "data") == before


def test_tracked_files_in_a_linked_folder_are_the_worktrees_own(fleet):
    fleet.commit({".gitignore": "rows\n*.csv\n", "data/README.md": "about\n", "data/old.md": ""})
    fleet.call("sh", "-ec", f"{DATA}; mkdir data/env; touch data/env/pyvenv.cfg")
    fleet.configure(link=["data"], check="grep -q big data/raw/rows && test ! -e data/old.md && test ! -e data/env")
    fleet.drop("reads", "cat data/raw/rows >> data/README.md; rm data/old.md")
    fleet.run()
    assert fleet.git("show", "--format=", "--name-status").split() == ["M", "data/README.md", "D", "data/old.md"]


def test_a_commit_that_tracks_a_file_where_a_link_was_does_not_write_through_it(bare):
    driver = WorktreeDriver(bare.make_repo({".gitignore": "data/\n"}))
    bare.call("sh", "-ec", DATA)
    driver.prepare(link=("data",))
    driver.run("rm data/raw; mkdir data/raw; echo mine > data/raw/new; git add -f data/raw; git commit -qm Mine")
    commit = driver.run("git rev-parse HEAD")
    driver.finish()
    driver.prepare(link=("data",))

    driver.worktree.reset(commit)
    provision(driver.worktree, driver.settings, driver.sh, strict=True)

    assert driver.run("cat data/raw/*").split() == ["mine", "big"]
    assert os.listdir(bare.repo / "data/raw") == ["rows"]


def test_doctor_knows_what_copy_and_link_can_give(fleet, monkeypatch):
    fleet.call("sh", "-ec", "mkdir data .venv; touch .venv/pyvenv.cfg; ln -s data shortcut")
    fleet.configure(copy=[".venv", "shortcut"], link=["data", "absent"])
    output = fleet.cli("doctor", "--quick", code=None).stdout
    assert "`link` names absent" in output
    assert "`link` names data" not in output and "`copy` names" not in output

    fleet.configure(runner="ray")
    monkeypatch.chdir(fleet.repo)
    found = queue.findings(Inventory(fleet.out))
    assert any("does not reach Ray nodes" in finding.message for finding in found)
