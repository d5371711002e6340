"""`mdfleet init`: making, adopting and restoring a queue. tests/onboarding/ covers `--auto`."""

import shutil

import pytest

from support.fleet import STATES, FleetDriver, wait_for


def test_init_leaves_no_mark_on_the_project_and_is_safe_to_repeat(bare):
    fleet = bare.make_repo({"Makefile": "test:\n\ttrue\n"}, branch="trunk")
    config = (fleet.repo / ".git/config").read_text()
    assert "config set check='make test'" in fleet.cli("init").stderr
    assert 'target = "trunk"' in (fleet.queue / "mdfleet.toml").read_text()
    assert all((fleet.queue / state).is_dir() for state in STATES)

    before = fleet.audit(), (fleet.repo / ".git/info/exclude").read_text()
    fleet.cli("init", cwd=fleet.queue / "todo")
    assert (fleet.audit(), (fleet.repo / ".git/info/exclude").read_text()) == before
    assert fleet.git("status", "--porcelain") == ""
    assert (fleet.repo / ".git/config").read_text() == config


def test_an_unrelated_folder_is_refused_and_the_queue_can_go_elsewhere(bare):
    fleet = bare.make_repo({"queue/worker.py": "pass\n", "src/app.py": ""})
    assert "mdfleet init fleet-queue" in fleet.cli("init", code=1).stderr
    assert [path.name for path in fleet.queue.iterdir()] == ["worker.py"]

    fleet.cli("init", "fleet [1]")
    task = fleet.cli("add", "Do it", cwd=fleet.repo / "src").stdout.strip()
    assert (fleet.repo / "fleet [1]/todo" / f"{task}.md").exists()
    assert fleet.git("status", "--porcelain") == ""


def test_init_needs_a_repository_which_may_be_named(bare):
    assert "git init" in bare.cli("init", code=1).stderr
    assert "mdfleet init" in bare.cli("tasks", code=1).stderr
    bare.make_repo().cli("init", "repo", cwd=bare.root)
    assert bare.json("status", "--queue", "repo", cwd=bare.root)["queue"] == str(bare.queue)


def test_a_linked_worktree_uses_the_queue_of_the_main_checkout(bare):
    linked = bare.root / "linked"
    bare.make_repo().git("worktree", "add", "-q", linked)
    bare.cli("init", cwd=linked)
    assert bare.json("status", cwd=linked)["queue"] == str(bare.queue)
    assert not (linked / "queue").exists()


def test_a_queue_that_came_with_a_clone_is_adopted(bare):
    files = {"queue/mdfleet.toml": "attempts = 7\n", "queue/todo/a.md": "Do it\n"}
    clone = FleetDriver(bare.root, "clone")
    bare.make_repo(files).git("clone", "-q", ".", clone.repo)
    assert "mdfleet init" in clone.cli("tasks", code=1).stderr
    assert "Adopted" in clone.cli("init").stdout
    assert [task["id"] for task in clone.json("ready")] == ["a"]
    assert clone.git("status", "--porcelain") == ""


def test_a_half_deleted_history_is_restored(fleet):
    task = fleet.cli("add", "Do it").stdout.strip()
    shutil.rmtree(fleet.queue)
    (fleet.queue / ".git/mdfleet").mkdir(parents=True)  # A command that took the lock meanwhile leaves this.
    assert "Restored" in fleet.cli("init").stdout
    assert fleet.state(task) == "todo"


@pytest.mark.parametrize(
    ("flags", "tracked"),
    [("-ffdx", []), ("-fdx", ["mdfleet.toml"]), ("-fdx", ["mdfleet.toml", *(f"{state}/.gitkeep" for state in STATES)])],
    ids=["whole queue", "tracked settings", "tracked folders"],
)
@pytest.mark.slow
def test_a_cleaned_queue_pauses_the_fleet_until_init_restores_it(fleet, flags, tracked):
    if tracked:
        fleet.git("update-index", "--add", *(f"queue/{name}" for name in tracked))
        fleet.git("commit", "-qm", "Share the settings")
    fleet.drop("first", 'echo "$RUN" >> first.txt; [ "$RUN" != 1 ] || await first')
    fleet.drop("second", depends_on=["first"])
    supervisor = fleet.start()
    fleet.reached("first")
    mirror = next(fleet.home.glob("queues/*/mirror.git"))
    wait_for(lambda: "first: started" in fleet.git("--git-dir", mirror, "log", "main"))

    wait_for(lambda: fleet.call("git", "clean", "-q", flags, code=None).returncode == 0)
    wait_for(lambda: "vanished" in supervisor.output, "the fleet to pause", timeout=20)
    assert "mdfleet init" in fleet.cli("tasks", code=1).stderr

    assert "Restored" in fleet.cli("init").stdout
    fleet.until("second", "done")
    assert (fleet.repo / "first.txt").read_text() == "1\n2\n"
    assert "cancelled" not in fleet.audit()
    assert "deleted" not in fleet.audit()
    assert f"process {supervisor.process.pid}" in fleet.cli("run", code=1).stderr


def test_the_central_queue_records_where_a_task_was_filed(bare):
    bare.make_repo({"src/app.py": ""}).cli("init", "--global", cwd=bare.root)
    assert "--repo" in bare.cli("add", "Do it", cwd=bare.root, code=1).stderr
    task = bare.json("add", "Do it", cwd=bare.repo / "src")
    assert task["repo"] == str(bare.repo)
    assert "dir: src\n" in (bare.home / "queue/todo" / f"{task['id']}.md").read_text()
