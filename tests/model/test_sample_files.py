"""Each file in data/task-files is read as expected.json says."""

import json
import shutil
from pathlib import Path

import pytest

from mdfleet.errors import BadInput
from mdfleet.model import names, task
from mdfleet.model.document import Document

FOLDER = Path(__file__).parents[1] / "data/task-files"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
GOOD = {name: keys for name, keys in EXPECTED.items() if "title" in keys}
IGNORED = [name for name, keys in EXPECTED.items() if "ignored" in keys]
# The line, the cause and the fix.
BLOCKED = {
    "unclosed.md": ("line 1", "the frontmatter has no closing ---", "Add a line with ---"),
    "bad-priority.md": ("line 2", "priority: “soonish”", "0 (first) to 4, P0 to P4, critical, high, medium or low"),
    "typo-key.md": ("line 2", "unknown key depnds_on", "Did you mean depends_on?"),
    "twice.md": ("line 3", "priority is given twice", "Keep one"),
}


def read(name):
    return task.parse(names.task_id(name), Document.decode((FOLDER / name).read_bytes()).text)


def test_every_sample_has_an_expectation():
    assert {path.name for path in FOLDER.iterdir()} - {"expected.json", ".gitattributes"} == EXPECTED.keys()
    assert {*GOOD, *BLOCKED, *IGNORED} == EXPECTED.keys()


@pytest.mark.parametrize("name", GOOD)
def test_an_ordinary_file_is_read_as_its_writer_meant(name):
    assert json.loads(json.dumps({key: getattr(read(name), key) for key in GOOD[name]})) == GOOD[name]


@pytest.mark.parametrize("name", BLOCKED)
def test_a_faulty_file_is_refused_with_line_cause_and_fix(name):
    with pytest.raises(BadInput) as caught:
        read(name)
    assert [part for part in BLOCKED[name] if part not in str(caught.value)] == []


@pytest.mark.slow
def test_the_whole_folder_is_listed_run_blocked_or_ignored(fleet):
    for name in EXPECTED:
        shutil.copyfile(FOLDER / name, fleet.queue / "todo" / name)
    fleet.configure(agent="idle", agents={"idle": {"command": ["true"]}})

    listed = {row["id"]: row for row in fleet.json("tasks")}
    assert {name: {key: listed[name[:-3]][key] for key in keys} for name, keys in GOOD.items()} == GOOD
    status = " ".join(fleet.cli("status").stdout.split())
    assert "conflict copy" in status
    assert "rename it to notepad.md" in status
    assert "bare.md~" not in status

    fleet.run(code=3)

    for state, files in {"done": GOOD, "blocked": BLOCKED, "todo": IGNORED}.items():
        assert {path.name for path in (fleet.queue / state).glob("[!.]*")} == set(files)
        for name in files:
            assert (fleet.queue / state / name).read_bytes().startswith((FOLDER / name).read_bytes())
    for name, parts in BLOCKED.items():
        assert [part for part in parts if part not in fleet.text(name[:-3])] == []
    assert "## Evidence" in (fleet.queue / "done/utf16.md").read_text(encoding="utf-16")
