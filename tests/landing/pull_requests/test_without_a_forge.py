"""What `land: pr` does before a forge has answered."""


def add_remote(fleet):
    fleet.git("init", "-q", "--bare", fleet.root / "remote.git")
    fleet.git("remote", "add", "origin", fleet.root / "remote.git")


def test_without_a_remote_branch_no_agent_runs(fleet):
    fleet.drop("a", land="pr")
    fleet.run(code=3)
    assert "`land: pr` needs a remote" in fleet.task("a")["question"]

    add_remote(fleet)
    fleet.cli("retry", "a")
    fleet.run(code=3)
    assert "git push -u origin main" in fleet.task("a")["question"]
    assert fleet.runs() == []


def test_work_waits_until_the_remote_has_what_it_depends_on_and_then_for_a_forge(fleet):
    add_remote(fleet)
    fleet.git("push", "-q", "-u", "origin", "main")
    fleet.drop("local")
    fleet.drop("a", "cp local.txt a.txt", land="pr", depends_on=["local"])
    fleet.run(code=3)
    assert "it is on main, but not yet on origin/main" in fleet.task("a")["status"]

    fleet.git("push", "-q")
    output = fleet.run(code=3)

    assert "Warning: finished work will wait for its pull request" in output.partition("run 1")[0]
    assert "Pull requests wait:" in output.partition("Needs you")[2]
    assert (fleet.task("a")["phase"], fleet.task("a")["failures"]) == ("pull request", 0)
    assert fleet.git("ls-remote", "origin", "refs/heads/mdfleet/*") == ""
