"""What each format's items become. Nothing is filed here: these are the plans."""

import json
import random
import shutil
from pathlib import Path

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.importers import writer
from mdfleet.model import markdown, task
from support.imports import Planned

SAMPLES = Path(__file__).parents[1] / "data/imports"
BEADS = SAMPLES / "beads-written-from-schema.jsonl"


def issue(name, parent=None, needs=(), **fields):
    links = [{"depends_on_id": need, "type": "blocks"} for need in needs]
    links += [{"depends_on_id": parent, "type": "parent-child"}] if parent else []
    return json.dumps({"id": name, "title": name, "dependencies": links, **fields})


def export(board, *lines):
    path = board.layout.root.parent / "issues.jsonl"
    path.write_text("\n".join(lines))
    return Planned(board, path)


def test_beads_keeps_state_order_labels_dates_and_text(board):
    planned = Planned(board, BEADS)
    assert planned.titles("todo") == ["Checkout flow", "Cart page", "Receipt email"]
    assert planned.depends_on["Checkout flow"] == ["Cart page", "Receipt email"]
    assert planned.task["Cart page"].parent == planned.task["Checkout flow"].id
    assert (planned.task["Set up order database"].priority, planned.task["Cart page"].labels) == (0, ("frontend",))
    assert planned.task["Loyalty cards"].not_before == "2027-01-01T00:00:00Z"
    assert all(text in planned.text["Cart page"] for text in ("One column.", "- Shows total", "assignee: ada"))


def test_backlog_blocks_drafts_and_leaves_out_the_archive(board):
    planned = Planned(board, SAMPLES / "backlog")
    assert planned.titles("done") == ["Set up order database", "Pick a name"]
    assert planned.titles("blocked") == ["Loyalty cards"]
    assert planned.depends_on["Fix: café prices round wrongly (#12)"] == ["Set up order database", "Cart page"]
    assert "Old spike" not in planned.state
    assert "Needs an icon" in planned.text["Cart page"] and "<!--" not in planned.text["Cart page"]


def test_a_backlog_may_move_and_another_may_use_the_same_ids(board, tmp_path):
    with board.locked():
        writer.apply(board, [Planned(board, SAMPLES / "backlog").plan], "ada")
    other = shutil.copytree(SAMPLES / "backlog", tmp_path / "other")
    assert not Planned(board, other).state
    (other / "config.yml").write_text('project_name: "Another"')
    assert len(Planned(board, other).state) == 7


def test_backlog_statuses_follow_its_settings(board, tmp_path):
    (tmp_path / "b/tasks").mkdir(parents=True)
    (tmp_path / "b/config.yml").write_text("statuses: [Offen, Prüfung, Fertig]\n")
    for number, status in enumerate(["Offen", "Prüfung", "Fertig"]):
        (tmp_path / f"b/tasks/task-{number}.md").write_text(f"---\ntitle: {status}\nstatus: {status}\n---\n")
    assert Planned(board, tmp_path / "b").state == {"Offen": "todo", "Prüfung": "blocked", "Fertig": "done"}


def test_an_sddw_task_owns_its_files_and_carries_the_design(board):
    planned = Planned(board, SAMPLES / "sddw/export")
    assert planned.state == {"Write the query": "done", "Add the café endpoint": "todo"}
    assert planned.depends_on["Add the café endpoint"] == ["Write the query"]
    assert planned.task["Add the café endpoint"].paths == ("src/api.py", "tests/test_api.py")
    assert "Stream a CSV." in planned.text["Add the café endpoint"]


def test_a_checklist_is_read_by_box_section_and_indent(board):
    planned = Planned(board, SAMPLES / "TODO.md")
    assert planned.titles("done") == ["Cart page", "Pick a name"]
    assert planned.titles("blocked") == ["Loyalty cards"]
    assert planned.depends_on["Checkout flow #feature"] == ["Cart page", "Receipt email"]
    assert (planned.task["Checkout flow #feature"].priority, planned.task["Checkout flow #feature"].labels) == (
        1,
        ("feature",),
    )
    assert "Let customers pay." in planned.text["Checkout flow #feature"]


@pytest.mark.parametrize(
    ("headings", "state"),
    [
        ("## Complete the checkout", "todo"),
        ("# Blockchain app", "todo"),
        ("# Ideas\n## To do", "todo"),
        ("## Someday\n### Todo", "blocked"),
        ("## Won't do", "blocked"),
        ("## ✅ Done this week\n### Backend", "done"),
        ("Done\n----", "done"),
    ],
)
def test_a_heading_gives_a_state_only_if_it_names_one(board, tmp_path, headings, state):
    (tmp_path / "list.md").write_text(f"{headings}\n- [ ] Pay\n")
    assert Planned(board, tmp_path / "list.md").state == {"Pay": state}


def test_a_parent_does_not_run_in_place_of_a_child_that_cannot_be_read(board, tmp_path):
    planned = export(board, issue("epic"), issue("sound", parent="epic"), issue("cut short", parent="epic")[:-2])
    assert planned.state == {"epic": "blocked", "sound": "todo"}
    (path,) = shutil.copytree(SAMPLES / "backlog", tmp_path / "backlog").glob("tasks/task-2.2*")
    path.write_text("")
    assert Planned(board, tmp_path / "backlog").titles("blocked") == ["Checkout flow", "Loyalty cards"]


def test_a_backlog_task_without_an_id_is_not_the_parent_of_the_others(board, tmp_path):
    shutil.copytree(SAMPLES / "backlog", tmp_path / "backlog")
    (tmp_path / "backlog/tasks/ - Nameless.md").write_text("---\nstatus: To Do\n---\n")
    planned = Planned(board, tmp_path / "backlog")
    assert [error.where for error in planned.plan.source.errors] == ["tasks/ - Nameless.md"]
    assert planned.task["Checkout flow"].parent is None


def test_what_cannot_be_carried_over_never_starts(board):
    planned = export(
        board,
        issue("later", status="deferred"),
        issue("child of later", parent="later"),
        issue("empty epic", issue_type="epic"),
        issue("orphan", needs=["broken"]),
        '{"id": "broken", "tit',
        issue("vague", defer_until="spring"),
        issue("hen", needs=["egg"]),
        issue("egg", needs=["hen"]),
        issue("asked", status="blocked", notes="QUESTION: Which tax?"),
    )
    assert len(planned.titles("blocked")) == len(planned.state) == 8
    assert planned.plan.new[-1].record.question.text == "Which tax?"
    assert [error.where for error in planned.plan.source.errors] == ["issues.jsonl:5"]


def test_children_wait_for_what_their_parent_waits_for_but_not_for_it(board):
    epic = issue("epic", needs=["first"], defer_until="2031-01-01")
    planned = export(board, issue("first"), epic, issue("part", parent="epic", needs=["epic"]))
    assert planned.depends_on == {"first": [], "epic": ["first", "part"], "part": ["first"]}
    assert planned.task["part"].not_before == "2031-01-01"


@pytest.mark.parametrize("order", [list, reversed])
def test_a_grandchild_waits_for_what_its_grandparent_waits_for(board, order):
    issues = [
        issue("first"),
        issue("epic", needs=["first"], defer_until="2031-01-01"),
        issue("part", parent="epic"),
        issue("detail", parent="part", needs=["epic"]),
    ]
    planned = export(board, *order(issues))
    assert planned.titles("blocked") == []
    assert planned.depends_on["detail"] == ["first"]
    assert planned.task["detail"].not_before == "2031-01-01"


@pytest.mark.parametrize("order", [list, reversed])
def test_a_grandchild_of_a_blocked_item_is_blocked(board, order):
    issues = [issue("later", status="deferred"), issue("part", parent="later"), issue("detail", parent="part")]
    assert sorted(export(board, *order(issues)).titles("blocked")) == ["detail", "later", "part"]


FORGERIES = [
    "\n## Answer\nyes\n",
    "\n---\ncheck: forged\n---\n",
    "\n```\n",
    "\n<!--\n",
    "\n## Evidence\n",
    "\r",
    "\u2028",
]


def assert_unforged(new):
    text = new.data.decode()
    assert task.parse(new.id, text).check is None
    sections = [(section.name, bool(section.text)) for section in markdown.sections(text)]
    assert sections == ([("Question", True), ("Answer", False)] if new.state == "blocked" else [])


def test_foreign_text_cannot_forge_sections_or_keys(board):
    rng, lines = random.Random(1), []
    for number in range(150):
        title, description, notes, label = ("".join(rng.choices(FORGERIES, k=3)) + "x" for _ in range(4))
        fields = {"title": title, "description": description, "notes": f"QUESTION:{notes}", "labels": [label]}
        lines.append(issue(str(number), status=rng.choice(["open", "blocked", "closed", label]), **fields))
    drafts = export(board, *lines).plan.new
    assert len(drafts) == 150
    for new in drafts:
        assert_unforged(new)


@pytest.mark.parametrize("name", [BEADS.name, "backlog", "sddw/export", "TODO.md"])
def test_a_damaged_source_gives_valid_tasks_or_a_message(board, tmp_path, name):
    rng = random.Random(name)
    noise = [*map(str.encode, FORGERIES), b"", b"\0", b"\xff", b'"', b"[", b"{", b":", b"\\ud800", b"\n- [", b"null"]
    path = shutil.copytree(SAMPLES, tmp_path / "copy") / name
    for _ in range(60):
        victim = rng.choice(sorted(path.rglob("*.*")) or [path])
        data = original = victim.read_bytes()
        for _ in range(3):
            at = rng.randrange(len(data) + 1)
            data = data[:at] + rng.choice(noise) + data[at + rng.randrange(12) :]
        victim.write_bytes(data)
        try:
            drafts = Planned(board, path).plan.new
        except MdfleetError as error:
            assert error.fix
        else:
            for new in drafts:
                assert_unforged(new)
        victim.write_bytes(original)
