"""Filing a task with frontmatter in its description, and with files that are given by their contents."""

import pytest

from mdfleet import BadInput, Fleet
from mdfleet.api import keys
from mdfleet.runs import requests
from mdfleet.store.attachments import lookup


@pytest.fixture
def api(fleet):
    return Fleet(fleet.repo)


def test_pasted_frontmatter_is_honoured_and_an_argument_wins(api):
    first = api.add("First").id
    pasted = "---\r\npriority: 0\r\nlabels: [x]\r\ndeps: fir\r\nticket: AB-1 # mine\r\n---\r\n# Second\r\n\r\nText.\r\n"
    task = api.add("", pasted, priority=3)
    assert (task.title, task.priority, task.labels, task.depends_on) == ("Second", 3, ["x"], [first])
    assert api.read(task.id).endswith("ticket: AB-1 # mine\n---\n# Second\n\nText.\n")
    assert api.add("Mine", "---\ntitle: Theirs\n---\n").title == "Mine"
    assert api.add("Tune", "---\nmetric: cat score\npaths: score\n---", goal="max").workflow == "experiment"


def test_bad_frontmatter_is_refused_and_a_rule_is_only_text(api):
    with pytest.raises(BadInput, match="no closing ---"):
        api.add("A", "---\npriority: 1\n\nText.")
    assert api.read(api.add("A", "---\nOnly prose.\n---").id).endswith("# A\n\n---\nOnly prose.\n---\n")


def test_a_run_cannot_get_around_its_inherited_keys_by_pasting_them():
    pasted = dict.fromkeys([*requests.INHERITED_KEYS, "reverts"], "x")
    assert keys.for_new_task({}, pasted) == pasted


def test_any_file_name_becomes_a_plain_one_that_the_agent_can_find(fleet, api):
    names = ["image.jpg", "Image.jpg", "../../mdfleet.toml", "C:\\a (1)#%20?.png", ".git", "", "é" * 300 + ".txt"]
    task = api.add("Look", files=[{"name": name, "data": "aGk="} for name in names]).id
    saved = ["image.jpg", "Image-2.jpg", "mdfleet.toml", "a (1)#%20-.png", "git", "attachment", "é" * 50 + ".txt"]
    board = api._session.board
    found = lookup.find_attachments(board, board.require(task), api.read(task))
    assert [each.file for each in found] == [fleet.queue / "notes" / task / "attachments" / name for name in saved]
    assert {each.file.read_bytes() for each in found} == {b"hi"}


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ("shot.png", "must be a list"),
        (["/etc/hostname"], "must have a `name` and `data`"),
        ([{"name": "a", "data": "no base64!"}], "not base64"),
        ([{"name": "film.mov", "data": bytes(lookup.MAX_BYTES + 1)}], "`film.mov` is over the limit of 25 MiB"),
    ],
)
def test_bad_files_are_refused_and_nothing_is_filed(api, files, error):
    with pytest.raises(BadInput, match=error):
        api.add("Look", files=files)
    assert api.tasks() == []
