"""`copy`, `setup` and ports: what a worktree needs beyond its commit."""

import pytest

from support.worktree import WorktreeDriver

INSTALL = 'echo ran >> "$OUT/setups"; mkdir -p deps; cp lock deps/version'


@pytest.fixture
def driver(bare):
    return WorktreeDriver(bare.make_repo({"lock": "1", ".gitignore": ".env\ndeps/\nlocal/\n*.out\n"}))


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
def test_a_check_never_depends_on_the_ignored_leftovers_of_a_run_or_an_earlier_check(fleet):
    fleet.commit({".gitignore": "*.out\n"})
    fleet.configure(check="test ! -e check.out && test ! -e stray && touch check.out stray", attempts=1)
    fleet.drop("first")
    fleet.drop("second", depends_on=["first"])
    fleet.drop("leans", "touch leans agent.out", check="test -e agent.out", depends_on=["second"])
    fleet.run(code=3)
    assert (fleet.landed(), fleet.state("leans")) == (["first", "second"], "blocked")
    assert "flaky" not in fleet.audit()


def test_a_strict_worktree_keeps_only_what_was_copied_or_installed(driver):
    (driver.fleet.repo / "local").mkdir()
    (driver.fleet.repo / "local/key").write_text("secret")
    settings = {"copy": ("local/key",), "setup": f"{INSTALL}; touch local/built", "setup_inputs": ("lock",)}
    driver.prepare(strict=True, **settings)
    driver.sh("touch test.out local/leftover")

    driver.prepare(strict=True, **settings)

    assert driver.setup_count() == 1
    assert driver.sh("echo deps/* local/* *.out").tail.strip() == "deps/version local/built local/key *.out"


@pytest.mark.parametrize("script", ["true", "git add -f .", "git add -f .; git commit -qm All", "rm .gitignore"])
def test_copied_files_are_never_committed(driver, script):
    for name in (".env", "not-ignored.toml"):
        (driver.fleet.repo / name).write_text("secret")
    driver.prepare(copy=(".env", "*.toml"))
    assert driver.read(".env") == driver.read("not-ignored.toml") == "secret"

    driver.sh(f"touch work; {script}")

    work, _ = driver.worktree.save(None)
    assert set(driver.fleet.git("ls-tree", "--name-only", work).split()) - {".gitignore"} == {"lock", "work"}


def test_copies_follow_the_users_files_until_git_tracks_them(driver):
    repo, copy = driver.fleet.repo, (".env", "*.toml")
    for name in (".env", "gone.toml", "adopted.toml"):
        (repo / name).write_text("old")
    driver.prepare(copy=copy)
    driver.finish()
    (repo / ".env").write_text("new")
    (repo / "gone.toml").unlink()
    driver.fleet.commit({"adopted.toml": "tracked"})

    driver.prepare(copy=copy)

    assert driver.sh("cat .env *.toml").tail.strip() == "newtracked"
    driver.sh("echo edited > adopted.toml")
    assert driver.changed_paths() == ["adopted.toml"]


def test_a_virtual_environment_is_not_copied(driver):
    for name in ("local/key", "local/env/pyvenv.cfg", "local/env/bin/pytest"):
        (driver.fleet.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (driver.fleet.repo / name).touch()
    driver.prepare(copy=("local/key", "local/env/bin"))
    assert driver.sh("ls local").tail.split() == ["key"]


def test_the_private_folder_lasts_as_long_as_what_setup_made(driver):
    settings = {"setup": INSTALL, "setup_inputs": ("lock",)}
    driver.prepare(strict=True, **settings)
    driver.worktree.private.mkdir()
    driver.prepare(strict=True, **settings)
    assert driver.worktree.private.exists()

    driver.sh("echo 2 > lock")
    driver.prepare(strict=True, **settings)
    assert not driver.worktree.private.exists()

    driver.worktree.private.mkdir()
    driver.worktree.discard()
    assert not driver.worktree.private.exists()


def test_copying_never_writes_through_a_link(driver):
    (driver.fleet.repo / "local").mkdir()
    for name in (".env", "local/key"):
        (driver.fleet.repo / name).write_text("secret")
    driver.prepare()
    driver.sh('ln -s "$OUT" local; ln -s "$OUT/env" .env')
    driver.prepare(copy=(".env", "local"))
    assert not list(driver.fleet.out.iterdir())


def test_setup_is_skipped_only_while_its_inputs_and_its_products_are_unchanged(driver):
    def setups_by_the_next_task():
        driver.finish()
        driver.prepare(setup=INSTALL, setup_inputs=("lock",))
        assert driver.read("deps/version") == driver.read("lock")
        return driver.setup_count()

    driver.prepare(setup=INSTALL, setup_inputs=("lock",))
    assert setups_by_the_next_task() == 1
    driver.fleet.commit({"lock": "2"})
    assert setups_by_the_next_task() == 2
    driver.sh("rm -r deps")
    assert setups_by_the_next_task() == 3
    driver.sh("echo never-lands | tee lock > deps/version")
    assert setups_by_the_next_task() == 4


@pytest.mark.parametrize("settings", [{"setup": INSTALL}, {"setup": f"{INSTALL}; false", "setup_inputs": ("lock",)}])
def test_a_setup_without_inputs_or_one_that_failed_runs_every_time(driver, settings):
    driver.prepare(**settings)
    driver.prepare(**settings)
    assert driver.setup_count() == 2


def test_what_setup_makes_is_not_work_until_the_agent_changes_it(driver):
    setup = "touch setup.log generated"
    driver.prepare(setup=setup)
    driver.sh("git add .")
    assert driver.changed_paths() == []

    driver.sh("echo mine > generated")
    driver.prepare(setup=setup)
    assert driver.changed_paths() == ["generated"]


def test_what_setup_rewrites_is_not_work_either(driver):
    driver.prepare(setup="echo reformatted > lock")
    assert driver.changed_paths() == []
    driver.sh("echo mine > lock")
    driver.prepare(setup="echo reformatted >> lock")
    assert driver.changed_paths() == ["lock"]


def test_a_failed_setup_blocks_with_its_output_and_starts_no_agent(fleet):
    fleet.configure(setup="echo no such package; false", attempts=1)
    fleet.drop("unlucky")
    fleet.run(code=3)
    assert "no such package" in fleet.file("unlucky", "blocked").read_text()
    assert fleet.runs() == []
