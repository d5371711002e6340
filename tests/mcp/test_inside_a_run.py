"""A server that a task's agent starts has only that run's rights, although its client drops the run's variables."""

import json
import shlex
import shutil
import sys

import pytest

from mdfleet import Fleet
from mdfleet.mcp import calls
from mdfleet.mcp.tool import Effect
from support import mcp_client, sandbox

pytestmark = pytest.mark.slow


def client_command(fleet, wanted):
    script = shutil.copy(mcp_client.__file__, fleet.out)
    return f"{shlex.join([sys.executable, script, json.dumps(wanted)])} > $OUT/replies.json"


@pytest.mark.parametrize("is_sandboxed", [False, True])
def test_a_run_may_read_file_and_send_and_nothing_else(fleet, is_sandboxed):
    fleet.configure(max_filed=3, attempts=1)
    if is_sandboxed:
        sandbox.turn_on(fleet)
    fleet.drop("landed")
    fleet.drop("held", land="review")
    fleet.run(code=3)
    fleet.drop("later", not_before="2999-01-01")
    question_id = Fleet(fleet.repo).task("held").question_id

    for_people = {
        "answer": {"id": "held", "question_id": question_id, "text": "yes"},
        "approve": {"id": "held", "question_id": question_id},
        "retry": {"id": "held"},
        "edit_task": {"id": "held", "old_text": "review", "new_text": "merge"},
        "cancel": {"ids": ["held"]},
        "undo": {"id": "landed"},
    }
    changing = {name for name, tool in calls.TOOLS.items() if tool.effect is not Effect.READS}
    assert changing == {*for_people, "add_tasks", "send"}
    one = {"name": "one", "title": "One", "not_before": "2999-01-01"}
    refused = [
        *[(tool, arguments, "not for use inside a run") for tool, arguments in for_people.items()],
        ("add_tasks", {"tasks": [one, {"title": "Undo", "reverts": "landed"}]}, "not for use inside a run"),
        ("add_tasks", {"tasks": [one, {"title": "Elsewhere", "target": "other"}]}, "from its parent"),
        ("add_tasks", {"tasks": [{"title": "Many"}] * 4}, "max_filed"),
        ("add_tasks", {"tasks": [{"title": "Undo", "description": "---\nreverts: landed\n---\n"}]}, "inside a run"),
        ("send", {"to": "landed", "text": "Also this"}, "landed is done"),
        ("send", {"to": "later", "text": "Stop", "now": True}, "not for use inside a run"),
    ]
    if is_sandboxed:
        refused.append(("report", {}, "not for use inside a run"))
        refused.append(("add_tasks", {"tasks": [{"title": "Look", "attach": ["README.md"]}]}, "from a sandbox"))
    allowed = [
        ("board", {}),
        ("send", {"to": "later", "text": "Mind the gap"}),
        ("add_tasks", {"tasks": [one, {"title": "Two", "depends_on": ["one"]}]}),
    ]
    fleet.drop("agent", client_command(fleet, [each[:2] for each in refused] + allowed) + "\ntouch agent.txt")
    fleet.run(code=3)

    seen = json.loads((fleet.out / "replies.json").read_text())
    assert not for_people.keys() & seen["tools"]
    for (tool, _, error), reply in zip(refused, seen["replies"], strict=False):
        assert error in reply.get("error", ""), (tool, reply)
    board, _, filing = seen["replies"][len(refused) :]
    assert board["blocked"][0]["id"] == "held"
    first, second = filing["ids"]
    assert filing["filed"][1] == {"id": second, "depends_on": [first]}
    assert {task["id"] for task in fleet.json("tasks")} == {"held", "later", first, second}
    assert (fleet.task(second)["parent"], fleet.task(second)["depends_on"]) == ("agent", [first])
    assert (fleet.state("held"), fleet.state("landed")) == ("blocked", "done")
    assert "Mind the gap" in fleet.text("later")
    assert "through MCP" not in fleet.audit()


def test_a_server_whose_run_cannot_be_found_refuses_every_call(fleet):
    fleet.drop("later", not_before="2999-01-01")
    # The agent's own process is replaced, so that no ancestor of the server has the variables.
    command = client_command(fleet, [("cancel", {"ids": ["later"]})])
    (fleet.root / "home/.mdfleet").symlink_to(fleet.home)
    fleet.drop("agent", f"touch agent.txt\nexec env -u MDFLEET_RUN -u MDFLEET_MARK {command}")
    fleet.run(code=3)
    [reply] = json.loads((fleet.out / "replies.json").read_text())["replies"]
    assert "MDFLEET_RUN did not reach it" in reply["error"]
    assert fleet.state("later") == "todo"
