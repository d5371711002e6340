"""Each task's place in the merge queue, as commands and the dashboard show it."""

import re

import pytest

from mdfleet.store.merge_progress import Place, line_up
from support.browser import Dashboard
from support.fleet import wait_for
from support.landing import GATED, all_handed_in


def test_places_close_up_when_a_task_has_left_and_new_tasks_go_to_the_back():
    known = {"landed": Place(1, 3, 5.0), "mended": Place(2, 3, 5.0, 2), "old": Place(3, 3, is_suspect=True)}

    assert line_up(["old", "new", "mended", "newer"], known) == {
        "mended": Place(1, 4, 5.0, 2),
        "old": Place(2, 4, is_suspect=True),
        "new": Place(3, 4),
        "newer": Place(4, 4),
    }


@pytest.mark.parametrize(
    ("place", "text"),
    [
        (Place(3, 12), "3 of 12: waits for a check"),
        (Place(1, 1, 86.0), "1 of 1: being checked for 14s"),
        (Place(2, 9, 86.0, 7), "2 of 9: being checked for 14s, with 7 others"),
        (Place(2, 9, is_suspect=True), "2 of 9: waits for a check; a suspect in a failed batch"),
        (Place(2, 9, has_passed=True), "2 of 9: passed; waits for other work"),
        (Place(2, 9, 86.0, 1, has_passed=True), "2 of 9: being checked for 14s, with 1 other"),
    ],
)
def test_a_place_is_put_into_words(place, text):
    assert place.describe(now=100.0) == text


def test_commands_and_the_dashboard_show_the_line_until_the_supervisor_is_killed(fleet):
    fleet.configure(check=GATED)
    fleet.drop("first")
    supervisor = fleet.start()
    fleet.reached("check")
    # These are handed in against the order of their ids and priorities.
    fleet.drop("zebra", priority=3)
    all_handed_in(fleet, ["zebra"])
    fleet.drop("apple", priority=1)
    wait_for(lambda: fleet.state("apple") == "doing" and fleet.task("apple")["place"], "the last task's place")

    places = {task["id"]: task["place"] for task in fleet.json("tasks")}
    assert {task: place["number"] for task, place in places.items()} == {"first": 1, "zebra": 2, "apple": 3}
    assert [task for task, place in places.items() if place["checking_since"]] == ["first"]
    assert re.search(r"first .* landing, 1 of 3: being checked for \d+s\n", fleet.cli("tasks").stdout)
    assert "zebra is in doing/: landing, 2 of 3: waits for a check" in fleet.cli("task", "zebra").stdout
    assert "Merge queue 3 tasks for main; checking first\n" in fleet.cli("status").stdout
    [queue] = fleet.json("status")["merge_queues"]
    assert (queue["target"], queue["tasks"], queue["checking"]) == ("main", ["first", "zebra", "apple"], ["first"])

    with Dashboard(fleet) as dashboard:
        assert dashboard.get("/api/tasks/apple").json["place"] == places["apple"]
        for path in ("/", "/tasks?state=doing"):
            assert re.findall(r'id="row-(\w+)"', dashboard.get(path).text) == ["first", "zebra", "apple"]
        assert "1 of 3: being checked" in dashboard.get("/").text

        supervisor.kill()
        assert [task["place"] for task in fleet.json("tasks")] == [None] * 3
        assert "Merge queue 3 tasks for main\n" in fleet.cli("status").stdout
        wait_for(lambda: "being checked" not in dashboard.get("/").text, "the dashboard to drop the places")

    fleet.open("check")
    fleet.run()
    assert fleet.json("status")["merge_queues"] == []


def test_a_held_task_says_why_and_takes_no_place_in_the_line(fleet):
    fleet.configure(check=f"[ ! -e later.txt ] || {{ {GATED}; }}")
    (fleet.repo / "README.md").write_text("An edit that is not committed.\n")
    fleet.drop("held", "echo more >> README.md")
    fleet.start()
    wait_for(lambda: "your uncommitted" in fleet.task("held")["status"], "the hold")
    fleet.drop("later")
    fleet.reached("check")

    wait_for(lambda: "landing, 1 of 1: being checked" in fleet.task("later")["status"], "the other task's place")
    assert fleet.task("held")["place"] is None
    assert fleet.json("status")["merge_queues"][0]["tasks"] == ["later", "held"]
