"""Replacing a task's text."""

import re
from pathlib import Path

import pytest

from mdfleet import BadInput, Fleet, MdfleetError


@pytest.fixture
def api(fleet):
    return Fleet(fleet.repo, by="grace")


def test_an_edit_keeps_what_was_appended_meanwhile_and_is_an_event_by_its_author(fleet, api):
    fleet.drop("a", text="Use red.")
    original = api.read("a")
    api.send("a", "Hurry")
    api.edit("a", original.replace("red", "blue").replace("\n", "\r\n"), original=original)
    assert fleet.file("a").read_bytes().count(b"\r") == 0
    assert re.search(r"Use blue\..*\n\n## Message\n.*Hurry\n$", fleet.text("a"), re.S)
    assert api.history("a")[-1].text.startswith("edited by grace")


@pytest.mark.parametrize("meanwhile", ["# A\n\nUse green.\n", "# A\n\nUse red. Or not.\n", "# A\n"])
def test_an_edit_never_overwrites_another(fleet, api, meanwhile):
    fleet.file("a", "todo").write_text(meanwhile)
    with pytest.raises(MdfleetError, match="edited since you opened it"):
        api.edit("a", "# A\n\nUse blue.\n", original="# A\n\nUse red.\n")
    assert fleet.text("a") == meanwhile


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("---\nlane: nope\n---\n# A", "line 2: .*nope"),
        ("---\npriority: 1\nprioirty: 1\n---\n# A", "line 3: .*Did you mean priority"),
        ("---\ndepends_on: b\n---\n# A", "a → b → a"),
        (" \n", "empty"),
    ],
)
def test_invalid_text_is_refused(fleet, api, text, error):
    before = fleet.drop("a").read_text()
    fleet.drop("b", depends_on=["a"])
    with pytest.raises(BadInput, match=error):
        api.edit("a", text)
    assert fleet.text("a") == before


def test_a_file_keeps_its_encoding_and_line_ends(fleet, api):
    fleet.file("a", "todo").write_bytes("# Café\r\n".encode("utf-16"))
    api.edit("a", "# Thé\n")
    assert fleet.file("a").read_bytes() == "# Thé\r\n".encode("utf-16")


def test_the_command_opens_an_editor_and_keeps_text_that_it_refuses(fleet):
    fleet.drop("a", text="Use red.", priority=1)
    fleet.cli("edit", "a", env={"EDITOR": "perl -pi -e s/red/blue/"})
    assert "Use blue." in fleet.text("a")

    env = {"EDITOR": "perl -pi -e s/1/soon/", "TMPDIR": str(fleet.out)}
    kept = re.search(r"kept in (\S+)\. ", fleet.cli("edit", "a", env=env, code=1).stderr)[1]
    fleet.cli("edit", "a", "-", stdin=Path(kept).read_text().replace("soon", "0"))
    assert fleet.task("a")["priority"] == 0


@pytest.mark.slow
def test_a_running_agent_is_told_before_its_work_lands(fleet, api):
    fleet.drop("a", "await go; echo $RUN > a.txt", text="Use red.")
    fleet.start()
    fleet.reached("go")
    api.edit("a", api.read("a").replace("red", "blue"))
    fleet.open("go")
    fleet.until("a", "done")
    assert "Use blue." in fleet.prompt("a", 2)
    with pytest.raises(MdfleetError, match="follow-up"):
        api.edit("a", "# Too late")
