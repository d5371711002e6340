"""`git gc --prune=now` may delete objects that a task has just written. Its files are then saved again."""

import pytest

from mdfleet.git import pruned
from mdfleet.git.command import Git
from mdfleet.git.repository import Repository
from support.worktree import WorktreeDriver

WORK = "mkdir d; echo one > d/committed; git add .; git commit -qm Mine; echo two > staged; git add .; echo 3 > loose"


@pytest.fixture
def driver(bare):
    driver = WorktreeDriver(bare.make_repo())
    driver.prepare()
    # The files are older than the index, or git would read them again in any case.
    driver.run(f"{WORK}; touch -t 200101010000 d/committed staged; git status")
    return driver


def prune(driver, object_id):
    (driver.fleet.repo / ".git/objects" / object_id[:2] / object_id[2:]).unlink()


def assert_saved(driver, ref):
    assert driver.fleet.git("show", f"{ref}:d/committed", f"{ref}:staged", f"{ref}:loose").split() == [
        "one",
        "two",
        "3",
    ]
    driver.fleet.git("gc", "--quiet", "--prune=now")
    driver.fleet.git("fsck", "--no-dangling")


@pytest.mark.parametrize("name", ["HEAD", "HEAD^{tree}", "HEAD:d", "HEAD:d/committed", ":staged"])
def test_a_worktree_whose_head_or_index_names_a_pruned_object_is_saved_from_its_files(driver, name):
    prune(driver, driver.run(f"git rev-parse '{name}'"))
    driver.worktree.save(None)
    assert_saved(driver, driver.ref)


def test_a_crash_in_repairing_head_leaves_no_reflog_that_names_the_pruned_commit(driver):
    worktree = driver.worktree
    prune(driver, driver.run("git rev-parse HEAD"))

    class DiesAfterMovingHead(Git):
        def __call__(self, *args, **options):
            output = super().__call__(*args, **options)
            if "update-ref" in args:
                raise SystemExit
            return output

    with pytest.raises(SystemExit):
        pruned.forget_missing_objects(DiesAfterMovingHead(worktree.path), worktree.admin, worktree.slot.base)

    assert driver.fleet.git("fsck", "--no-dangling") == ""


def test_the_agents_commits_survive_damage_to_the_index_and_its_git_works_in_the_next_run(driver):
    prune(driver, driver.run("git rev-parse :staged"))
    driver.prepare()
    assert driver.run("git add .; git commit -qm More; git log --format=%s").split() == ["More", "Mine", "Start"]


@pytest.mark.parametrize("name", ["", "^{tree}", ":loose"])
def test_an_object_that_is_pruned_just_before_the_ref_names_it_is_written_again(driver, monkeypatch, name):
    set_ref = Repository.set_ref

    def prune_once(repo, ref, commit):
        monkeypatch.setattr(Repository, "set_ref", set_ref)
        object_id = driver.fleet.git("rev-parse", commit + name)
        set_ref(repo, ref, commit)
        prune(driver, object_id)

    monkeypatch.setattr(Repository, "set_ref", prune_once)
    driver.worktree.save(None)
    assert_saved(driver, driver.ref)


def test_a_damaged_worktree_is_saved_when_it_is_released_and_then_serves_the_next_task(driver):
    ref = driver.ref
    prune(driver, driver.run("git rev-parse HEAD"))
    driver.finish()
    driver.prepare()
    assert driver.run("git status --porcelain; ls") == "README.md"
    assert_saved(driver, ref)


def test_an_idle_worktree_whose_head_was_pruned_serves_the_next_task(driver):
    tree = driver.run("git rev-parse HEAD^{tree}")
    driver.finish()
    prune(driver, tree)
    driver.prepare()
    assert driver.run("git status --porcelain; ls") == "README.md"


@pytest.mark.slow
def test_every_task_lands_once_although_git_prunes_all_the_time(fleet):
    tasks = [f"task-{number:02}" for number in range(24)]
    fleet.configure(max_concurrent=6, attempts=10, check="true")
    for task in tasks:
        fleet.drop(task, f"mkdir -p {task}; echo {task} > {task}/a; git add . || true; echo {task} too > {task}/b")
    supervisor = fleet.start("--until-idle")
    while supervisor.process.poll() is None and len(fleet.runs()) < len(tasks):
        fleet.git("gc", "--quiet", "--prune=now", code=None)
        fleet.git("worktree", "prune")

    assert supervisor.process.wait(600) == 0, supervisor.output
    assert sorted(fleet.landed()) == tasks
    for task in tasks:
        assert fleet.git("show", f"HEAD:{task}/a", f"HEAD:{task}/b") == f"{task}\n{task} too"
