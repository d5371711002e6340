"""`mdfleet undo` reverts a landed task through the merge queue."""

import pytest

from support.landing import LOGGED, checked


@pytest.mark.slow
def test_undo_reverts_through_the_queue_without_an_agent_and_can_itself_be_undone(fleet):
    fleet.configure(check=LOGGED)
    fleet.drop("base")
    fleet.drop("user", depends_on=["base"])
    fleet.run()
    fleet.drop("later", depends_on=["user", "base"])

    undo = fleet.json("undo", "base")
    assert sorted(undo["dependents"]) == ["later", "user"]
    assert "already" in fleet.cli("undo", "base", code=1).stderr
    fleet.configure(max_concurrent=0)
    fleet.run(code=3)
    assert fleet.git("ls-files").split() == ["README.md", "user.txt"]
    assert checked(fleet)[-1] == fleet.git("rev-parse", "HEAD")
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""
    assert "base (undone)" in fleet.task("later")["status"]

    redo = fleet.json("undo", undo["id"])
    fleet.configure(max_concurrent=1)
    fleet.run()
    assert fleet.landed() == ["base", "user", undo["id"], redo["id"], "later"]
    assert fleet.runs() == ["base", "user", "later"]


def test_an_undo_that_conflicts_goes_to_an_agent(fleet):
    fleet.drop("base", "echo base > README.md; touch extra.txt")
    fleet.run()
    fleet.commit({"README.md": "base, and a person\n"})
    resolve = "grep -q '^<<<<<<<' README.md && echo 'hello, and a person' > README.md"
    fleet.configure(agents={"script": {"command": ["sh", "-c", resolve]}})
    fleet.cli("undo", "base")
    fleet.run()

    assert fleet.git("ls-files") == "README.md"
    assert (fleet.repo / "README.md").read_text() == "hello, and a person\n"
    assert fleet.task("base")["status"].startswith("undone by")


@pytest.mark.slow
@pytest.mark.parametrize("retry", ["changes nothing", "is cancelled", "is cancelled in mid-run"])
def test_a_landing_stays_known_when_its_retry_lands_nothing(fleet, retry):
    fleet.configure(check="true")
    fleet.drop("base", "echo base > base.txt; [ $RUN = 1 ] || await again")
    fleet.run()
    commit = fleet.git("rev-parse", "HEAD")
    fleet.cli("retry", "base")
    if retry == "changes nothing":
        fleet.open("again")
        fleet.run(code=None)
    elif retry == "is cancelled":
        assert fleet.json("cancel", "base")["state"] == "done"
    else:
        supervisor = fleet.start("--until-idle")
        fleet.reached("again")
        assert "back in done/" in fleet.cli("cancel", "base").stdout
        supervisor.process.wait(60)

    task = fleet.task("base")
    assert (task["state"], task["commit"]) == ("done", commit)
    assert "+base" in fleet.cli("task", "base", "diff").stdout
    [landed] = fleet.json("report")["landed"]
    assert (landed["commit"], landed["undo"]) == (commit, "mdfleet undo base")
    assert any("`true` passed" in line for line in landed["evidence"])

    fleet.cli("undo", "base")
    fleet.run(code=None)
    assert fleet.git("ls-files") == "README.md"
    assert fleet.task("base")["status"].startswith("undone by")


@pytest.mark.slow
def test_a_task_that_landed_twice_is_undone_one_landing_at_a_time(fleet):
    fleet.drop("base", "touch run-$RUN")
    fleet.run()
    fleet.cli("retry", "base")
    fleet.run()

    for left in (["README.md", "run-1"], ["README.md"]):
        fleet.cli("undo", "base")
        fleet.run()
        assert fleet.git("ls-files").split() == left
    assert "undone already" in fleet.cli("undo", "base", code=1).stderr
