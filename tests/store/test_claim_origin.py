"""A claim that came with a copy of the queue is asked about. A queue's own claims go on wherever it is moved."""

import copy
import shutil

import pytest

from support.fleet import wait_for

pytestmark = pytest.mark.slow

FIRST_RUN_WAITS = 'echo "run $RUN" >> work.txt; [ $RUN != 1 ] || await first'


def elsewhere(fleet, name, home=None):
    """The same driver, for a project in another folder."""
    other = copy.copy(fleet)
    other.repo = fleet.root / name
    other.queue = other.repo / "queue"
    if home:
        other.env = fleet.env | {"MDFLEET_HOME": str(fleet.root / home)}
    return other


def clone(fleet, other):
    wait_for(lambda: "started by" in fleet.audit(), "the claim to be committed")
    fleet.git("clone", "-q", fleet.repo, other.repo)
    fleet.git("clone", "-q", fleet.queue, other.queue)
    other.cli("init")


def copy_folder(fleet, other):
    wait_for(lambda: "started by" in fleet.audit(), "the claim to be committed")
    wait_for(lambda: not (fleet.queue / ".git/mdfleet/committing.json").exists(), "the commit to end")
    fleet.call("cp", "-a", fleet.repo, other.repo, code=None)  # A temporary file may vanish meanwhile.


@pytest.mark.parametrize("duplicate", [clone, copy_folder])
@pytest.mark.parametrize("home", [None, "other-machine"])
def test_a_copy_of_the_queue_asks_about_a_running_task(fleet, duplicate, home):
    fleet.drop("once", FIRST_RUN_WAITS)
    fleet.start()
    fleet.reached("first")
    other = elsewhere(fleet, "other", home)
    duplicate(fleet, other)

    other.run(code=3)
    assert "Run it here too?" in other.task("once")["question"]
    fleet.open("first")
    fleet.until("once", "done")
    other.cli("answer", "once", "no")
    other.run()

    assert other.state("once") is None
    assert fleet.landed() == fleet.runs() == ["once"]
    assert other.landed() == []


def test_a_yes_in_a_clone_on_the_same_repository_leaves_the_first_worktree_alone(fleet):
    fleet.configure(repo=str(fleet.repo))
    fleet.drop("twice", 'echo "run $RUN" > work-$RUN.txt; [ $RUN != 1 ] || await first')
    fleet.start()
    fleet.reached("first")
    wait_for(lambda: "started by" in fleet.audit(), "the claim to be committed")
    second = fleet.root / "second"
    fleet.git("clone", "-q", fleet.queue, second)

    assert str(fleet.queue) in fleet.cli("--queue", second, "run", "--until-idle", code=3).stdout
    fleet.cli("--queue", second, "answer", "twice", "yes")
    fleet.cli("--queue", second, "run", "--until-idle")
    assert [path.name for path in fleet.repo.glob("work-*")] == ["work-2.txt"]

    fleet.open("first")
    fleet.until("twice", "done")
    assert (fleet.repo / "work-1.txt").exists()


def rename(fleet, other):
    fleet.repo.rename(other.repo)


def move_to_another_disk(fleet, other):
    shutil.copytree(fleet.repo, other.repo, symlinks=True)
    shutil.rmtree(fleet.repo)


def rename_and_leave_a_link(fleet, other):
    rename(fleet, other)
    fleet.repo.symlink_to(other.repo)


@pytest.mark.parametrize("move", [rename, move_to_another_disk, rename_and_leave_a_link])
def test_a_project_that_is_moved_after_a_crash_goes_on_and_its_old_agent_is_ended(fleet, move):
    fleet.drop("moved", FIRST_RUN_WAITS, paths=["work.txt"])
    supervisor = fleet.start()
    fleet.reached("first")
    supervisor.kill()
    wait_for(lambda: "git" not in [process.info["name"] for process in fleet.processes()], "git to end")
    other = elsewhere(fleet, "moved")
    move(fleet, other)
    other.run()

    assert other.landed() == ["moved"]
    assert fleet.processes() == []
    assert not list(fleet.home.glob("queues/*/runs/*"))


def test_a_claim_outlasts_a_new_name_for_the_project_together_with_a_new_home(fleet):
    fleet.drop("moved", FIRST_RUN_WAITS)
    supervisor = fleet.start()
    fleet.reached("first")
    supervisor.interrupt()
    other = elsewhere(fleet, "moved", "new-home")
    rename(fleet, other)
    other.run()

    assert (other.repo / "work.txt").read_text() == "run 1\nrun 2\n"


def test_a_copy_asks_once_about_a_workflow_and_runs_none_of_its_steps(fleet):
    fleet.configure(agents={"rival": {"command": ["sh", "-c", "touch rival.txt"]}})
    fleet.drop("contest", FIRST_RUN_WAITS, agent=["script", "rival"])
    supervisor = fleet.start()
    fleet.reached("first")
    supervisor.interrupt()
    other = elsewhere(fleet, "other", "other-machine")
    clone(fleet, other)
    other.run(code=3)

    assert [(task["id"], task["state"]) for task in other.json("tasks") if task["state"] != "todo"] == [
        ("contest", "blocked")
    ]
    assert len(fleet.runs()) == 1
