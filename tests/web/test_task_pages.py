"""Filing, finding and acting on a task, fetched without a browser."""

import base64
import html
import re

import pytest

from mdfleet.config.layout import Layout
from mdfleet.model import record_format
from mdfleet.model.record import LandedCommit, Record
from mdfleet.model.states import Block, State
from mdfleet.store import actions
from mdfleet.store.board import Board

FIRST, FOLLOW_UP = "1a" * 20, "b2" * 20


def land(fleet, task, text):
    """Put a task in done/ that has landed a commit and a follow-up."""
    fleet.file(task, "done").write_text(text)
    place = (str(fleet.repo), "main")
    earlier = (LandedCommit(FIRST, *place), LandedCommit(FOLLOW_UP, *place, follow_up="Add tea"))
    (fleet.queue / "notes" / task).mkdir()
    (fleet.queue / "notes" / task / "record.json").write_text(record_format.dumps(Record(State.DONE, earlier=earlier)))


def test_search_finds_descriptions_accents_and_commits_as_the_command_does(fleet, dashboard):
    def found(query):
        return re.findall(r'id="row-([^"]+)"', dashboard.get(f"/tasks?q={query}").text)

    land(fleet, "menu", f"# Café menu\n\nList the pastries.\n\n## Evidence\n\n{FIRST}\n{FOLLOW_UP}\n")
    fleet.drop("sign", text="Paint the cafe's door.")
    assert found("cafe") == found("CAF%C3%89") == ["menu", "sign"]
    for query in ("pastries", "cafe pastries", FIRST, FOLLOW_UP[:7].upper()):
        assert found(query.replace(" ", "+")) == ["menu"]
        assert [hit["task"] for hit in dashboard.get(f"/api/search?q={query.replace(' ', '+')}").json] == ["menu"]

    fleet.drop("sign", text="Paint the shop's door.")
    assert found("cafe") == ["menu"]
    dashboard.post("/api/tasks/sign/cancel")
    assert (found("paint"), found("paint&state=cancelled"), found("tea&state=cancelled")) == ([], ["sign"], [])


def test_any_key_can_be_given_as_a_field_or_as_text(fleet, dashboard):
    fields = {"title": "Tune", "paths": "a/**, b/*.{c,h}", "labels": "x, y", "goal": "max"}
    assert "`goal` is for an experiment. Add `metric`." in dashboard.post("/api/tasks", fields, status=400).text
    assert "key: value" in dashboard.post("/api/tasks", {"title": "A", "frontmatter": "soon"}, status=400).text

    fields |= {"frontmatter": "metric: cat score\r\ntrials: 3", "description": "---\npriority: 0\n---\nGo."}
    task = dashboard.post("/api/tasks", fields, status=201).json
    assert (task["workflow"], task["priority"], task["labels"]) == ("experiment", 0, ["x", "y"])
    assert task["paths"] == ["a/**", "b/*.{c,h}"]
    assert 'name="trials" placeholder="3"' in dashboard.get(f"/tasks/{task['id']}/retry").text


def test_only_linked_files_are_served_and_none_can_run_a_script(fleet, dashboard):
    script = base64.b64encode(b"<script>alert(1)</script>").decode()
    files = [{"name": name, "data": script} for name in ("a.svg", "b.html", "c #1%.png")]
    fields = {"title": "Look", "description": "See [the settings](../mdfleet.toml).", "files": files}
    task = dashboard.post("/api/tasks", fields, status=201).json["id"]
    dashboard.get(f"/tasks/{task}/attachment?link=../mdfleet.toml", status=404)

    dashboard.post(f"/api/tasks/{task}/cancel")  # Its page still shows them.
    urls = re.findall(r'class="attachment" [^>]*href="([^"]+)"', dashboard.get(f"/tasks/{task}").text)
    replies = [dashboard.get(html.unescape(url)).headers for url in urls]
    assert [reply["content-type"] for reply in replies] == ["image/svg+xml", "application/octet-stream", "image/png"]
    assert all("sandbox" in reply["content-security-policy"] for reply in replies)
    assert replies[1]["content-disposition"].startswith("attachment")


def test_retry_and_undo_say_what_they_will_do_to_landed_work(fleet, dashboard):
    land(fleet, "menu", "# Menu\n")
    fleet.drop("prices", depends_on=["menu"])
    retry = dashboard.get("/tasks/menu/retry").text
    assert "again from the start" in retry and FIRST[:10] in retry
    undo = dashboard.get("/tasks/menu/undo").text
    assert all(text in undo for text in (FIRST[:10], FOLLOW_UP[:10], "Add tea", "Undo all of it", 'id="row-prices"'))
    revert = dashboard.post("/api/tasks/menu/undo").json["id"]
    assert f"filed already, as {revert}" in dashboard.get("/tasks/menu/undo").text
    assert "nothing to undo" in dashboard.get("/tasks/prices/undo").text
    assert "cancelled" not in dashboard.get("/tasks/never", status=404).text


@pytest.mark.slow
def test_a_finished_step_is_not_taken_for_a_cancelled_task(fleet, dashboard):
    fleet.configure(agents={"other": {"command": ["sh", "-c", "echo Thinking; echo rival > rival.txt"]}})
    fleet.drop("race", agent=["script", "other"], paths=["*.txt"], pick="smallest")
    fleet.run()
    step = re.search(r"Mdfleet-Task: (race\.\S+)", fleet.audit())[1]
    page = dashboard.get(f"/tasks/{step}/log").text
    assert "This step has ended" in page and 'id="row-race"' in page
    assert dashboard.get("/api/cancelled").json == []


def test_a_page_has_buttons_in_place_of_the_hints_on_where_to_type_in_the_file(fleet, dashboard):
    board = Board(Layout(fleet.queue))
    for task, kind in [("held", Block.REVIEW), ("invalid", Block.BROKEN)]:
        fleet.drop(task)
        actions.block(board, board.require(task), kind, "the supervisor", "Look at this.")
    assert "Type yes below" in fleet.text("held")
    assert "Type yes" not in dashboard.get("/tasks/held").text
    assert 'href="/tasks/invalid/edit"' in dashboard.get("/").text
