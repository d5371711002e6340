"""Task Master's tasks.json, ralph's prd.json, and JSON that is neither."""

import json

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.importers import formats
from support.imports import Planned

TASKS = [
    {"id": 1, "title": "schema", "status": "done", "subtasks": [{"id": 1, "title": "tables", "status": "pending"}]},
    {"id": 2, "title": "login", "priority": "high", "details": "Use sessions.", "testStrategy": "Log in twice."},
    {
        "id": 3,
        "title": "cart",
        "status": "in-progress",
        "dependencies": [2],
        "subtasks": [{"id": 1, "title": "model"}, {"id": 2, "title": "page", "dependencies": [1, "1.1"]}],
    },
    {"id": 4, "title": "coupons", "status": "deferred"},
]


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


@pytest.mark.parametrize("value", [{"tasks": TASKS}, {"master": {"tasks": TASKS, "metadata": {}}}])
def test_task_master_keeps_states_dependencies_and_text(board, tmp_path, value):
    write(tmp_path / ".taskmaster/tasks/tasks.json", value)
    planned = Planned(board, tmp_path)

    assert planned.titles("done") == ["schema", "tables"]
    assert planned.titles("blocked") == ["coupons"]
    assert planned.depends_on["cart"] == ["login", "model", "page"]
    assert planned.depends_on["page"] == ["model", "tables", "login"]
    assert "Use sessions." in planned.text["login"] and "Log in twice." in planned.text["login"]


def test_only_task_masters_main_tag_starts(board, tmp_path):
    value = {"master": {"tasks": [{"id": 1, "title": "a"}]}, "spike": {"tasks": [{"id": 1, "title": "b"}]}}
    planned = Planned(board, write(tmp_path / "tasks.json", value))
    assert planned.state == {"a": "todo", "b": "blocked"}


def test_a_task_with_an_unreadable_subtask_is_blocked(board, tmp_path):
    value = {"tasks": [{"id": 1, "title": "a", "subtasks": [{"id": 1}, {"id": 2, "title": "b"}]}]}
    planned = Planned(board, write(tmp_path / "tasks.json", value))
    assert planned.state == {"a": "blocked", "b": "todo"}
    assert [error.where for error in planned.plan.source.errors] == ["tasks.json, master, task 1, subtask 1"]


def test_ralphs_stories_run_one_at_a_time_by_priority(board, tmp_path):
    stories = [
        {"id": "US-1", "title": "last", "priority": 10, "passes": False, "acceptanceCriteria": ["It builds"]},
        {"id": "US-2", "title": "passed", "priority": 2, "passes": True},
        {"id": "US-3", "title": "first", "priority": 1, "passes": False},
    ]
    planned = Planned(board, write(tmp_path / "prd.json", {"branchName": "cart", "userStories": stories}))

    assert planned.state == {"first": "todo", "passed": "done", "last": "todo"}
    assert planned.depends_on == {"first": [], "passed": [], "last": ["first"]}
    assert "- It builds" in planned.text["last"]


@pytest.mark.parametrize(
    "value",
    [
        {"name": "shop"},
        [{"number": 1, "title": "A bug"}],
        {"tasks": [{"label": "make"}]},
        {"tasks": [{"id": 1, "title": "Finished", "completed": True}]},
        [{"id": 1, "title": "Finished", "passes": True}],
    ],
)
def test_other_json_is_named_as_an_unknown_format(tmp_path, value):
    with pytest.raises(MdfleetError, match="no format that mdfleet knows"):
        formats.read(write(tmp_path / "tasks.json", value))


@pytest.mark.parametrize("name", ["events.jsonl", "events.json"])
def test_lines_of_other_json_are_named_as_an_unknown_format(tmp_path, name):
    (tmp_path / name).write_text('{"event": "start"}\n{"event": "stop"}\n')
    with pytest.raises(MdfleetError, match="no format that mdfleet knows"):
        formats.read(tmp_path / name)


def test_a_damaged_plan_is_one_error_with_its_line_and_stops_no_other_source(tmp_path):
    (tmp_path / "prd.json").write_text('{\n  "userStories": [\n    {"id": "US-1" "title": "a"}\n  ]\n}\n')
    (tmp_path / "TODO.md").write_text("- [ ] b\n")
    damaged, checklist = formats.read(tmp_path)

    assert len(damaged.errors) == 1 and "in line 3" in damaged.errors[0].why
    assert [item.title for item in checklist.items] == ["b"]
