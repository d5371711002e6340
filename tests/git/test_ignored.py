"""Ignored files do not land, so those that an agent wrote are named."""

import pytest

from mdfleet.git import ignored
from support.worktree import WorktreeDriver

RULES = "lib/\nbuild/\nlocal/\ndata/\nenv/\nnode_modules/\n__pycache__/\n*.csv\n"


@pytest.fixture
def driver(bare):
    return WorktreeDriver(bare.make_repo({".gitignore": RULES, "web/package.json": "{}"}))


def written(driver):
    return ignored.written_by_agent(driver.worktree, driver.worktree.snapshot(None))


def write(*paths):
    return "; ".join(f"mkdir -p $(dirname {path}); echo text >> {path}" for path in paths)


def test_only_what_this_tasks_agent_wrote_is_named_in_every_run(driver):
    driver.fleet.call("sh", "-ec", write("local/key", "data/rows"))
    settings = {"copy": ("local",), "link": ("data",), "setup": write("lib/installed", "lib/patched")}
    driver.prepare(**settings)
    driver.run(write("lib/earlier", "lib/reused"))
    driver.finish()

    driver.prepare(**settings)
    assert written(driver) == []
    driver.run(write("app/lib/util.js", "app/main.js", "lib/reused", "lib/patched"))
    assert written(driver) == ["app/lib/util.js", "lib/patched", "lib/reused"]

    driver.prepare(**settings)
    driver.run(write("local/own"))
    assert written(driver) == ["app/lib/util.js", "lib/reused", "local/own"]


def test_build_output_caches_and_dependencies_are_not_named(driver):
    driver.prepare()
    driver.run(
        write("build/a", "web/build/a", "web/node_modules/x/a", "lib/__pycache__/a.pyc", "env/pyvenv.cfg", "env/a")
    )
    driver.run(write("src/build/steps.js"))
    assert written(driver) == ["src/build/steps.js"]


def test_many_files_are_named_by_their_folder_and_the_list_is_bounded(driver):
    driver.prepare()
    driver.run("mkdir lib tables; for n in $(seq 11); do touch lib/$n tables/$n.csv; done")
    assert written(driver) == ["lib/", "tables/"]
    driver.run("for n in $(seq 60); do touch $n.csv; done")
    assert len(written(driver)) == 50
