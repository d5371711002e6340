"""The real Claude Code and Codex as clients, against the scripted model."""

import json

import pytest

from mdfleet import Fleet
from mdfleet.config.layout import Layout
from mdfleet.store.task_log import TaskLog
from support.fleet import MDFLEET
from support.real import steps

pytestmark = pytest.mark.slow

PLAN = [
    {"name": "table", "title": "Add a table", "description": "RUN: echo rows > table.txt", "paths": ["table.txt"]},
    {"title": "Add a view", "description": "RUN: cp table.txt view.txt", "depends_on": ["table"]},
]


def ask_claude(fleet, model, env, *calls):
    """Have the model make these calls in a person's own Claude Code. Return all that the model was sent."""
    script = steps(*[(f"mcp__mdfleet__{tool}", arguments) for tool, arguments in calls])
    fleet.call("claude", "-p", "--allowedTools", "mcp__mdfleet", env=env, stdin=script)
    return model.requests(calls[0][0])[-1]["request"]


def test_a_persons_claude_code_plans_answers_and_reads_the_report(fleet, model):
    env = model.claude()["env"]
    fleet.call("claude", "mcp", "add", "mdfleet", "--", MDFLEET, "mcp", env=env)
    fleet.drop("asker", 'if [ $RUN = 1 ]; then mdfleet ask "Which store?"; else touch asker.txt; fi')
    fleet.run(code=3)
    log = TaskLog(Layout(fleet.queue), "asker")
    for number in range(2000):
        log.write(f"line {number} of the log")

    answer = {"id": "asker", "question_id": Fleet(fleet.repo).task("asker").question_id, "text": "SQLite"}
    calls = [("board", {}), ("add_tasks", {"tasks": PLAN}), ("answer", answer), ("cancel", {"ids": ["nothing"]})]
    heard = json.dumps(ask_claude(fleet, model, env, *calls, ("read_task", {"id": "asker", "part": "log"})))
    for text in ("To plan: read the code", "Which store?", "No supervisor", "no task nothing", "line 1999 of the"):
        assert text in heard

    fleet.run()
    assert (fleet.repo / "view.txt").read_text() == "rows\n"
    assert "ada through MCP" in fleet.cli("task", "asker", "history").stdout
    report = json.dumps(ask_claude(fleet, model, env, ("report", {})))
    assert len(fleet.landed()) == 3 and all(task in report for task in fleet.landed())


def test_a_server_that_codex_starts_inside_a_run_has_that_runs_rights(fleet, model):
    codex = model.codex(permissions="full")
    codex["args"] += ["-c", f'mcp_servers.mdfleet={{command="{MDFLEET}",args=["mcp"],required=true}}']
    fleet.configure(agents={"codex": codex})
    filing = ("mcp__mdfleet__add_tasks", {"tasks": [{"title": "Later", "not_before": "2999-01-01"}]})
    fleet.drop("work", text=steps(filing, "touch work.txt", "mdfleet done Done"), agent="codex")
    fleet.run(code=3)
    [child] = fleet.json("tasks")
    assert child["parent"] == "work"
    assert "through MCP" not in fleet.audit()
