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
