"""Ignored files do not land, so those that an agent wrote are named."""

import pytest

from mdfleet.git import ignored
from support.bench import Bench

RULES = "lib/\nbuild/\nlocal/\ndata/\nenv/\nnode_modules/\n__pycache__/\n*.csv\n"


@pytest.fixture
def bench(bare):
    return Bench(bare.make_repo({".gitignore": RULES, "web/package.json": "{}"}))


def written(bench):
    return ignored.written_by_agent(bench.worktree, bench.worktree.snapshot(None))


def write(*paths):
    return "; ".join(f"mkdir -p $(dirname {path}); echo text >> {path}" for path in paths)


def test_only_what_this_tasks_agent_wrote_is_named_in_every_run(bench):
    bench.fleet.call("sh", "-ec", write("local/key", "data/rows"))
    settings = {"copy": ("local",), "link": ("data",), "setup": write("lib/installed", "lib/patched")}
    bench.prepare(**settings)
    bench.do(write("lib/earlier", "lib/reused"))
    bench.finish()

    bench.prepare(**settings)
    assert written(bench) == []
    bench.do(write("app/lib/util.js", "app/main.js", "lib/reused", "lib/patched"))
    assert written(bench) == ["app/lib/util.js", "lib/patched", "lib/reused"]

    bench.prepare(**settings)
    bench.do(write("local/own"))
    assert written(bench) == ["app/lib/util.js", "lib/reused", "local/own"]


def test_build_output_caches_and_dependencies_are_not_named(bench):
    bench.prepare()
    bench.do(
        write("build/a", "web/build/a", "web/node_modules/x/a", "lib/__pycache__/a.pyc", "env/pyvenv.cfg", "env/a")
    )
    bench.do(write("src/build/steps.js"))
    assert written(bench) == ["src/build/steps.js"]


def test_many_files_are_named_by_their_folder_and_the_list_is_bounded(bench):
    bench.prepare()
    bench.do("mkdir lib tables; for n in $(seq 11); do touch lib/$n tables/$n.csv; done")
    assert written(bench) == ["lib/", "tables/"]
    bench.do("for n in $(seq 60); do touch $n.csv; done")
    assert len(written(bench)) == 50
