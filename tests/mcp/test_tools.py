"""Each tool, called in this process."""

import json
from pathlib import Path

import pytest

from mdfleet import Fleet
from mdfleet.api.keys import NEW_TASK_KEYS
from mdfleet.config.layout import Layout
from mdfleet.mcp import calls, results
from mdfleet.store.task_log import TaskLog
from support.fleet import wait_for


@pytest.fixture(autouse=True)
def inside_the_project(fleet, monkeypatch):
    monkeypatch.chdir(fleet.repo)


def call(tool, **arguments):
    reply = calls.call(tool, arguments)
    assert not reply.is_error, reply.text
    assert len(reply.text.encode()) <= results.MAX_BYTES
    return json.loads(reply.text)


def refusal(tool, **arguments):
    reply = calls.call(tool, arguments)
    assert reply.is_error, reply.text
    return reply.text


@pytest.mark.slow
def test_a_plan_is_filed_answered_approved_reported_and_undone(fleet):
    ask = 'RUN: if [ $RUN = 1 ]; then mdfleet ask "Which store?" --option SQLite; else echo rows > table.txt; fi'
    table = {"name": "table", "title": "Add a table", "description": ask}
    view = {"title": "Add a view", "description": "RUN: echo columns > view.txt", "depends_on": ["table"]}
    filing = call("add_tasks", tasks=[table, view | {"land": "review", "check": "test -f table.txt"}])
    table_id, view_id = filing["ids"]
    assert filing["filed"][1]["depends_on"] == [table_id]
    assert "No supervisor is running" in filing["warnings"][0]

    fleet.start()
    fleet.until(table_id, "blocked")
    [question] = call("board")["blocked"]
    assert (question["question"], question["options"]) == ("Which store?", ["SQLite"])
    assert "nothing to approve" in refusal("approve", id=table_id, question_id=question["question_id"])
    assert "has changed" in refusal("answer", id=table_id, question_id="", text="SQLite")
    assert "warnings" not in call("answer", id=table_id, question_id=question["question_id"], text="SQLite")

    fleet.until(view_id, "blocked")
    shown = call("read_task", id=view_id, part="diff")
    assert "+columns" in shown["text"]
    assert "has changed" in refusal("approve", id=view_id, question_id=question["question_id"])
    call("approve", id=view_id, question_id=shown["question_id"])
    fleet.until(view_id, "done")

    assert "`test -f table.txt`" in call("read_task", id=view_id)["text"]
    assert [task["id"] for task in call("list_tasks", state="done")["tasks"]] == [view_id, table_id]
    report = call("report")
    assert [task["id"] for task in report["landed"]] == [table_id, view_id]
    assert report["answered"][0]["by"].endswith(" through MCP")
    assert "through MCP" in json.dumps(call("read_task", id=table_id, part="history"))
    [hit] = call("search", query="SQLite")["hits"]
    assert "Which store?" in call("read_note", path=hit["path"])["text"]

    fleet.until(call("undo", id=view_id)["id"], "done")
    assert not (fleet.repo / "view.txt").exists()


def test_sending_retrying_and_cancelling_pass_their_warnings_on(fleet):
    fleet.lane("db", "db/**")
    fleet.drop("first")
    fleet.drop("second", depends_on=["first"])
    assert [lane["name"] for lane in call("lanes")["lanes"]] == ["db"]
    assert call("send", to="db", text="Add an index")["sent_as"] == "request"
    assert call("send", to="first", text="Mind the gap")["sent_as"] == "note"
    Fleet().pause("first")
    assert call("retry", id="first", budget="$3", model=None)["state"] == "todo"
    assert "Mind the gap" in fleet.text("first") and "$3" in fleet.text("first")
    assert "second will wait" in call("cancel", ids=["first"])["warnings"][0]


@pytest.mark.slow
def test_a_running_task_is_steered_and_then_followed_up(fleet):
    fleet.drop("work", "if [ $RUN = 1 ]; then await start; fi; echo $RUN > work.txt")
    fleet.start()
    fleet.reached("start")
    assert call("send", to="work", text="Use tabs", now=True)["sent_as"] == "steering"
    fleet.until("work", "done")
    assert call("send", to="work", text="Also spaces")["sent_as"] == "follow-up"
    wait_for(lambda: fleet.landed() == ["work", "work"], "the follow-up to land")
    assert "Use tabs" in fleet.prompt("work", 2) and "Also spaces" in fleet.prompt("work", 3)


def test_an_edit_replaces_one_passage(fleet):
    fleet.drop("work", priority=1, text="Make it red. Keep it small.")
    assert "2 times" in refusal("edit_task", id="work", old_text="it ", new_text="them ")
    assert "priority" in refusal("edit_task", id="work", old_text="priority: 1", new_text="priority: soon")
    call("edit_task", id="work", old_text="red", new_text="blue")
    assert "Make it blue." in fleet.text("work") and fleet.task("work")["priority"] == 1


def test_a_recurring_task_is_listed_with_a_local_time(fleet):
    folder = Path(call("recurring")["folder"])
    folder.mkdir(exist_ok=True)
    (folder / "tidy.md").write_text("---\nevery: weekdays 02:00\n---\n# Tidy up\n")
    [listed] = call("recurring")["recurring"]
    assert listed["next"].endswith(" 02:00:00")


def test_every_key_is_offered_and_files_can_be_attached(fleet):
    offered = calls.TOOLS["add_tasks"].schema()["properties"]["tasks"]["items"]["properties"]
    assert offered.keys() ^ NEW_TASK_KEYS == {"name", "title", "description", "attach", "kind", "reverts"}
    experiment = {"metric": "echo 1", "goal": "max", "paths": ["a.py"], "trials": 3, "attach": ["README.md"]}
    [task_id] = call("add_tasks", tasks=[{"title": "Tune it", **experiment}])["ids"]
    task = call("read_task", id=task_id)
    assert task["workflow"] == "experiment" and "attachments/README.md" in task["text"]


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("add_task", {}, "Did you mean add_tasks?"),
        ("add_tasks", {"tasks": []}, "length >= 1"),
        ("add_tasks", {"tasks": [{"title": "A", "dependsOn": ["b"]}]}, "Did you mean depends_on?"),
        ("list_tasks", {"labl": "x"}, "Did you mean label?"),
        ("list_tasks", {"state": "open"}, "Use one of: all, blocked"),
        ("list_tasks", {"offset": 5}, "only 0 tasks"),
        ("answer", {"id": "a", "text": "yes"}, "missing required field `question_id`"),
        ("read_task", {"id": "nothing"}, "no task nothing"),
        ("read_note", {"path": "../README.md"}, "no task or note"),
        ("report", {"since": "a while"}, "a while"),
    ],
)
def test_an_error_has_its_cause_and_its_fix(tool, arguments, error):
    assert error in refusal(tool, **arguments)


def test_many_tasks_come_in_pages_and_the_board_says_what_it_left_out(fleet):
    for number in range(300):
        state = "todo" if number % 2 else "blocked"
        fleet.file(f"task-{number}", state).write_text(f"# {'語' * 150}\n\n## Question\n\n{'Why? ' * 200}\n")
    board = call("board")
    assert "more entries left out" in board["blocked"][-1]
    assert "of 150" in board["left_out"][0]

    seen = []
    page = {"next_offset": 0}
    while "next_offset" in page:
        page = call("list_tasks", offset=page["next_offset"], limit=200)
        seen += [task["id"] for task in page["tasks"]]
    assert sorted(seen) == sorted(f"task-{number}" for number in range(300))
    report = call("report", since="2020-01-31")
    assert (report["counts"]["questions"], report["since"]) == (150, "2020-01-31 00:00:00")


def test_a_long_log_shows_its_end_first_and_can_be_read_whole(fleet):
    fleet.drop("talker")
    log = TaskLog(Layout(fleet.queue), "talker")
    for number in range(500):
        log.write(f'{number} "語" ' * 20)
    last = call("read_task", id="talker", part="log")
    assert log.read().endswith(last["text"]) and "the first" in last["left_out"][0]

    text = ""
    page = {"next_offset": 0}
    while "next_offset" in page:
        page = call("read_task", id="talker", part="log", offset=page["next_offset"])
        text += page["text"]
    assert text == log.read()
