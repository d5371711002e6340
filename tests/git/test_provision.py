"""`copy`, `setup` and ports: what a worktree needs beyond its commit."""

import pytest

from support.bench import Bench

INSTALL = 'echo ran >> "$OUT/setups"; mkdir -p deps; cp lock deps/version'


@pytest.fixture
def bench(bare):
    return Bench(bare.make_repo({"lock": "1", ".gitignore": ".env\ndeps/\nlocal/\n*.out\n"}))


@pytest.mark.slow
def test_runs_and_checks_get_copied_files_dependencies_and_ports_of_their_own(fleet):
    fleet.commit({".gitignore": ".env\ndeps/\n", "lock": "1"})
    (fleet.repo / ".env").write_text("KEY=1\n")
    report = 'test -e .env && test -e deps/version && echo $MDFLEET_PORT > "$OUT/$NAME.port"'
    check = f'NAME=check; {report} && touch "$OUT/one.open" "$OUT/two.open"'
    fleet.configure(copy=[".env"], setup=INSTALL, check=check)
    for task in ("one", "two"):
        fleet.drop(task, f"NAME={task}; {report}; await {task}")
    fleet.start()
    fleet.reached("one")
    fleet.reached("two")
    fleet.drop("checked")
    for task in ("checked", "one", "two"):
        fleet.until(task, "done")

    low, middle, high = sorted(int(path.read_text()) for path in fleet.out.glob("*.port"))
    assert middle - low >= 10 and high - middle >= 10
    assert fleet.git("ls-files").split() == [".gitignore", "README.md", "checked.txt", "lock"]


@pytest.mark.slow
def test_a_check_never_rests_on_the_ignored_leftovers_of_a_run_or_an_earlier_check(fleet):
    fleet.commit({".gitignore": "*.out\n"})
    fleet.configure(check="test ! -e check.out && test ! -e stray && touch check.out stray", attempts=1)
    fleet.drop("first")
    fleet.drop("second", depends_on=["first"])
    fleet.drop("leans", "touch leans agent.out", check="test -e agent.out", depends_on=["second"])
    fleet.run(code=3)
    assert (fleet.landed(), fleet.state("leans")) == (["first", "second"], "blocked")
    assert "flaky" not in fleet.audit()


def test_a_strict_worktree_keeps_only_what_was_copied_or_installed(bench):
    (bench.fleet.repo / "local").mkdir()
    (bench.fleet.repo / "local/key").write_text("secret")
    settings = {"copy": ("local/key",), "setup": f"{INSTALL}; touch local/built", "setup_inputs": ("lock",)}
    bench.prepare(strict=True, **settings)
    bench.sh("touch test.out local/leftover")

    bench.prepare(strict=True, **settings)

    assert bench.setups() == 1
    assert bench.sh("echo deps/* local/* *.out").tail.strip() == "deps/version local/built local/key *.out"


@pytest.mark.parametrize("script", ["true", "git add -f .", "git add -f .; git commit -qm All", "rm .gitignore"])
def test_copied_files_are_never_committed(bench, script):
    for name in (".env", "not-ignored.toml"):
        (bench.fleet.repo / name).write_text("secret")
    bench.prepare(copy=(".env", "*.toml"))
    assert bench.read(".env") == bench.read("not-ignored.toml") == "secret"

    bench.sh(f"touch work; {script}")

    work, _ = bench.worktree.save(None)
    assert set(bench.fleet.git("ls-tree", "--name-only", work).split()) - {".gitignore"} == {"lock", "work"}


def test_copies_follow_the_users_files_until_git_tracks_them(bench):
    repo, copy = bench.fleet.repo, (".env", "*.toml")
    for name in (".env", "gone.toml", "adopted.toml"):
        (repo / name).write_text("old")
    bench.prepare(copy=copy)
    bench.finish()
    (repo / ".env").write_text("new")
    (repo / "gone.toml").unlink()
    bench.fleet.commit({"adopted.toml": "tracked"})

    bench.prepare(copy=copy)

    assert bench.sh("cat .env *.toml").tail.strip() == "newtracked"
    bench.sh("echo edited > adopted.toml")
    assert bench.work() == ["adopted.toml"]


def test_a_virtual_environment_is_not_copied(bench):
    for name in ("local/key", "local/env/pyvenv.cfg", "local/env/bin/pytest"):
        (bench.fleet.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.fleet.repo / name).touch()
    bench.prepare(copy=("local/key", "local/env/bin"))
    assert bench.sh("ls local").tail.split() == ["key"]


def test_the_private_folder_lasts_as_long_as_what_setup_made(bench):
    settings = {"setup": INSTALL, "setup_inputs": ("lock",)}
    bench.prepare(strict=True, **settings)
    bench.worktree.private.mkdir()
    bench.prepare(strict=True, **settings)
    assert bench.worktree.private.exists()

    bench.sh("echo 2 > lock")
    bench.prepare(strict=True, **settings)
    assert not bench.worktree.private.exists()

    bench.worktree.private.mkdir()
    bench.worktree.discard()
    assert not bench.worktree.private.exists()


def test_copying_never_writes_through_a_link(bench):
    (bench.fleet.repo / "local").mkdir()
    for name in (".env", "local/key"):
        (bench.fleet.repo / name).write_text("secret")
    bench.prepare()
    bench.sh('ln -s "$OUT" local; ln -s "$OUT/env" .env')
    bench.prepare(copy=(".env", "local"))
    assert not list(bench.fleet.out.iterdir())


def test_setup_is_skipped_only_while_its_inputs_and_its_products_are_unchanged(bench):
    def setups_by_the_next_task():
        bench.finish()
        bench.prepare(setup=INSTALL, setup_inputs=("lock",))
        assert bench.read("deps/version") == bench.read("lock")
        return bench.setups()

    bench.prepare(setup=INSTALL, setup_inputs=("lock",))
    assert setups_by_the_next_task() == 1
    bench.fleet.commit({"lock": "2"})
    assert setups_by_the_next_task() == 2
    bench.sh("rm -r deps")
    assert setups_by_the_next_task() == 3
    bench.sh("echo never-lands | tee lock > deps/version")
    assert setups_by_the_next_task() == 4


@pytest.mark.parametrize("settings", [{"setup": INSTALL}, {"setup": f"{INSTALL}; false", "setup_inputs": ("lock",)}])
def test_a_setup_without_inputs_or_one_that_failed_runs_every_time(bench, settings):
    bench.prepare(**settings)
    bench.prepare(**settings)
    assert bench.setups() == 2


def test_what_setup_makes_is_not_work_until_the_agent_changes_it(bench):
    setup = "touch setup.log generated"
    bench.prepare(setup=setup)
    bench.sh("git add .")
    assert bench.work() == []

    bench.sh("echo mine > generated")
    bench.prepare(setup=setup)
    assert bench.work() == ["generated"]


def test_what_setup_rewrites_is_not_work_either(bench):
    bench.prepare(setup="echo reformatted > lock")
    assert bench.work() == []
    bench.sh("echo mine > lock")
    bench.prepare(setup="echo reformatted >> lock")
    assert bench.work() == ["lock"]


def test_a_failed_setup_blocks_with_its_output_and_starts_no_agent(fleet):
    fleet.configure(setup="echo no such package; false", attempts=1)
    fleet.drop("unlucky")
    fleet.run(code=3)
    assert "no such package" in fleet.file("unlucky", "blocked").read_text()
    assert fleet.runs() == []
