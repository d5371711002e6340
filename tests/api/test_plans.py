"""Filing several tasks at once."""

import errno
import json

import pytest

from mdfleet import BadInput, Fleet
from mdfleet.model import names
from mdfleet.store.board import Board
from support.crash import after_each_crash

PLAN = [
    {"title": "List orders", "depends_on": ["table"], "description": "RUN: cat table.txt > list.txt"},
    {"name": "table", "title": "Add a table", "priority": 3, "description": "RUN: echo rows > table.txt"},
]


def test_a_plan_from_the_command_lands_in_the_order_of_its_dependencies(fleet):
    listing, table = fleet.cli("add", "--many", stdin=json.dumps(PLAN)).stdout.split()
    fleet.run()
    assert fleet.landed() == [table, listing]
    assert (fleet.repo / "list.txt").read_text() == "rows\n"


def test_equal_tasks_keep_the_plans_order_and_may_name_tasks_in_the_queue(fleet):
    fleet.drop("earlier-task")
    api = Fleet(fleet.repo)
    plan = [{"title": title, "depends_on": "earlier-task", "parent": "earlier-task", "lane": None} for title in "zyxw"]
    filed = api.add_many(plan)
    assert [task.title for task in api.tasks()[1:]] == list("zyxw")
    assert {(*task.depends_on, task.parent) for task in filed} == {("earlier-task", "earlier-task")}


@pytest.mark.parametrize(
    ("last", "error"),
    [
        ({"title": "B", "depends_on": ["tabel"]}, "task 3: tabel is neither.*Did you mean table"),
        ({"title": "B", "depends_on": ["../x"]}, "task 3: ../x is neither"),
        ({"title": "B", "name": "b", "depends_on": ["b"]}, "cycle: b → b"),
        ({"title": "B", "name": "b", "parent": "b"}, "`parent` goes in a cycle"),
        ({"title": "B", "name": "table"}, "two tasks are named table"),
        ({"title": "B", "prioirty": 1}, "task 3: the key `prioirty`.*Did you mean priority"),
        ({"title": "B", "lane": "nowhere"}, "task 3: .*nowhere"),
        ({"description": "B"}, "task 3: a task needs a title"),
        ({"title": "B", "id": "b"}, "task 3: .*Give it a `name`"),
        ({"title": "B", "every": "6h"}, "task 3: .*recurring/"),
        ("B", "task 3: it is not an object"),
    ],
)
def test_one_wrong_task_refuses_the_whole_plan(fleet, last, error):
    api = Fleet(fleet.repo)
    with pytest.raises(BadInput, match=f"nothing was filed.*{error}"):
        api.add_many([*PLAN, last])
    assert api.tasks() == []


def test_a_name_that_is_missing_is_not_taken_for_the_start_of_an_id(fleet):
    fleet.drop("table-of-contents")
    with pytest.raises(BadInput, match="table is neither"):
        Fleet(fleet.repo).add_many(PLAN[:1])


def test_tasks_that_draw_the_same_id_are_both_filed(fleet, monkeypatch):
    drawn = iter(["a-0000", "a-0000", "a-0000", "a-0001"])
    monkeypatch.setattr(names, "new_id", lambda title: next(drawn))
    filed = Fleet(fleet.repo).add_many([{"title": "A"}, {"title": "A"}])
    assert [task.id for task in filed] == ["a-0000", "a-0001"]


def test_after_a_crash_no_task_is_ready_without_its_dependency(fleet):
    parts = set()
    for _ in after_each_crash(fleet.queue, lambda: Fleet(fleet.repo).add_many(PLAN), events=["os.rename"]):
        api = Fleet(fleet.repo)
        parts.add(len(api.tasks()))
        assert "List orders" not in [task.title for task in api.ready()]
    assert 1 in parts


def test_a_full_disk_leaves_no_part_of_a_plan(fleet, monkeypatch):
    real_file = Board.file

    def file_until_full(board, *args):
        if board.journal.performed:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_file(board, *args)

    monkeypatch.setattr(Board, "file", file_until_full)
    api = Fleet(fleet.repo)
    with pytest.raises(OSError):
        api.add_many(PLAN)
    assert api.tasks() == []


def test_the_command_explains_bad_input(fleet):
    assert "not JSON" in fleet.cli("add", "--many", stdin="- one", code=1).stderr
    assert "list of one or more" in fleet.cli("add", "--many", stdin="{}", code=1).stderr
    assert "go in the JSON" in fleet.cli("add", "--many", "--lane", "api", code=2).stderr
