"""What each format's items become. Nothing is filed here: these are the plans."""

import json
import random
import shutil
from pathlib import Path

import pytest

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.importers import formats, writer
from mdfleet.model import markdown, task
from mdfleet.store.board import Board

SAMPLES = Path(__file__).parents[1] / "data/imports"
BEADS = SAMPLES / "beads-written-from-schema.jsonl"


class Planned:
    """Everything by title."""

    def __init__(self, board, path):
        (self.plan,) = writer.plan(board, formats.read(path))
        self.state = {new.title: new.state for new in self.plan.new}
        self.text = {new.title: new.data.decode() for new in self.plan.new}
        self.task = {new.title: task.parse(new.id, new.data.decode()) for new in self.plan.new}
        titles = {new.id: new.title for new in self.plan.new}
        self.needs = {title: [titles.get(need) for need in made.depends_on] for title, made in self.task.items()}

    def titles(self, state):
        return [title for title in self.state if self.state[title] == state]


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("MDFLEET_HOME", str(tmp_path / "home"))
    for folder in ("todo", ".git/mdfleet"):
        (tmp_path / "queue" / folder).mkdir(parents=True)
    for name in (".git/HEAD", ".gitattributes", "mdfleet.toml"):
        (tmp_path / "queue" / name).touch()
    return Board(Layout(tmp_path / "queue"))


def issue(name, parent=None, needs=(), **fields):
    links = [{"depends_on_id": need, "type": "blocks"} for need in needs]
    links += [{"depends_on_id": parent, "type": "parent-child"}] if parent else []
    return json.dumps({"id": name, "title": name, "dependencies": links, **fields})


def export(board, *lines):
    (path := board.layout.root.parent / "issues.jsonl").write_text("\n".join(lines))
    return Planned(board, path)


def test_beads_keeps_state_order_labels_dates_and_text(board):
    got = Planned(board, BEADS)
    assert got.titles("todo") == ["Checkout flow", "Cart page", "Receipt email"]
    assert got.needs["Checkout flow"] == ["Cart page", "Receipt email"]
    assert got.task["Cart page"].parent == got.task["Checkout flow"].id
    assert (got.task["Set up order database"].priority, got.task["Cart page"].labels) == (0, ("frontend",))
    assert got.task["Loyalty cards"].not_before == "2027-01-01T00:00:00Z"
    assert all(text in got.text["Cart page"] for text in ("One column.", "- Shows total", "assignee: ada"))


def test_backlog_holds_drafts_and_leaves_out_the_archive(board):
    got = Planned(board, SAMPLES / "backlog")
    assert got.titles("done") == ["Set up order database", "Pick a name"]
    assert got.titles("blocked") == ["Loyalty cards"]
    assert got.needs["Fix: café prices round wrongly (#12)"] == ["Set up order database", "Cart page"]
    assert "Old spike" not in got.state
    assert "Needs an icon" in got.text["Cart page"] and "<!--" not in got.text["Cart page"]


def test_a_backlog_may_move_and_another_may_use_the_same_ids(board, tmp_path):
    with board.locked():
        writer.carry_out(board, [Planned(board, SAMPLES / "backlog").plan], "ada")
    shutil.copytree(SAMPLES / "backlog", other := tmp_path / "other")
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
    got = Planned(board, SAMPLES / "sddw/export")
    assert got.state == {"Write the query": "done", "Add the café endpoint": "todo"}
    assert got.needs["Add the café endpoint"] == ["Write the query"]
    assert got.task["Add the café endpoint"].paths == ("src/api.py", "tests/test_api.py")
    assert "Stream a CSV." in got.text["Add the café endpoint"]


def test_a_checklist_is_read_by_box_section_and_indent(board):
    got = Planned(board, SAMPLES / "TODO.md")
    assert got.titles("done") == ["Cart page", "Pick a name"]
    assert got.titles("blocked") == ["Loyalty cards"]
    assert got.needs["Checkout flow #feature"] == ["Cart page", "Receipt email"]
    assert (got.task["Checkout flow #feature"].priority, got.task["Checkout flow #feature"].labels) == (1, ("feature",))
    assert "Let customers pay." in got.text["Checkout flow #feature"]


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
    got = export(board, issue("epic"), issue("sound", parent="epic"), issue("cut short", parent="epic")[:-2])
    assert got.state == {"epic": "blocked", "sound": "todo"}
    (path,) = shutil.copytree(SAMPLES / "backlog", tmp_path / "backlog").glob("tasks/task-2.2*")
    path.write_text("")
    assert Planned(board, tmp_path / "backlog").titles("blocked") == ["Checkout flow", "Loyalty cards"]


def test_what_cannot_be_carried_over_never_starts(board):
    got = export(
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
    assert len(got.titles("blocked")) == len(got.state) == 8
    assert got.plan.new[-1].record.question.text == "Which tax?"
    assert [error.where for error in got.plan.source.errors] == ["issues.jsonl:5"]


def test_children_wait_for_what_their_parent_waits_for_but_not_for_it(board):
    epic = issue("epic", needs=["first"], defer_until="2031-01-01")
    got = export(board, issue("first"), epic, issue("part", parent="epic", needs=["epic"]))
    assert got.needs == {"first": [], "epic": ["first", "part"], "part": ["first"]}
    assert got.task["part"].not_before == "2031-01-01"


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
    dice, lines = random.Random(1), []
    for number in range(150):
        title, description, notes, label = ("".join(dice.choices(FORGERIES, k=3)) + "x" for _ in range(4))
        fields = {"title": title, "description": description, "notes": f"QUESTION:{notes}", "labels": [label]}
        lines.append(issue(str(number), status=dice.choice(["open", "blocked", "closed", label]), **fields))
    made = export(board, *lines).plan.new
    assert len(made) == 150
    for new in made:
        assert_unforged(new)


@pytest.mark.parametrize("name", [BEADS.name, "backlog", "sddw/export", "TODO.md"])
def test_a_damaged_source_gives_sound_tasks_or_a_message(board, tmp_path, name):
    dice = random.Random(name)
    noise = [*map(str.encode, FORGERIES), b"", b"\0", b"\xff", b'"', b"[", b"{", b":", b"\\ud800", b"\n- [", b"null"]
    path = shutil.copytree(SAMPLES, tmp_path / "copy") / name
    for _ in range(60):
        victim = dice.choice(sorted(path.rglob("*.*")) or [path])
        data = sound = victim.read_bytes()
        for _ in range(3):
            at = dice.randrange(len(data) + 1)
            data = data[:at] + dice.choice(noise) + data[at + dice.randrange(12) :]
        victim.write_bytes(data)
        try:
            made = Planned(board, path).plan.new
        except MdfleetError as error:
            assert error.fix
        else:
            for new in made:
                assert_unforged(new)
        victim.write_bytes(sound)
