"""Changing keys in the settings file."""

import tomllib

import pytest

from mdfleet.config.editor import change_settings
from mdfleet.errors import BadInput

SETTINGS = '# Café\r\nMax-Concurrent = 3   # cores\r\n\r\n[agents.claude]\nmodel = "opus"\r\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_change_keeps_comments_spelling_encoding_and_line_ends(encoding):
    changed = change_settings(SETTINGS.encode(encoding), {"max_concurrent": "10", "agents.claude.model": None})
    assert changed == SETTINGS.replace("= 3", "= 10").replace('model = "opus"\r\n', "").encode(encoding)


def test_unsetting_what_is_not_set_changes_nothing():
    assert change_settings(SETTINGS.encode(), {"budget": None, "agents.other.model": None}) == SETTINGS.encode()


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("attempts", "5", 5),
        ("target", "1.10", "1.10"),
        ("target", "2027_01", "2027_01"),
        ("check", "true", "true"),
        ("check", '"a" && b \\ # c', '"a" && b \\ # c'),
        ("check", "1\nattempts = 2", "1\nattempts = 2"),
        ("copy", '[".env"]', [".env"]),
    ],
)
def test_a_value_is_stored_as_meant_and_above_the_tables(key, typed, value):
    assert tomllib.loads(change_settings(SETTINGS.encode(), {key: typed}).decode()) == {
        **tomllib.loads(SETTINGS),
        key: value,
    }


def test_a_new_key_goes_under_its_commented_example():
    old = b'# check = "pytest"\n\n# [agents.mine]\n# model = "big"\n'
    assert change_settings(old, {"check": "make"}) == old.replace(b"\n\n", b'\ncheck = "make"\n\n')


def test_tables_are_made_as_needed():
    keys = {"agents.mine.command": "./run", "agents.mine.env.My-Key": "$KEY", 'repos."~/a.b".check': "make"}
    assert tomllib.loads(change_settings(b"", keys).decode()) == {
        "agents": {"mine": {"command": "./run", "env": {"My-Key": "$KEY"}}},
        "repos": {"~/a.b": {"check": "make"}},
    }


@pytest.mark.parametrize(
    ("key", "typed", "message"),
    [
        ("attempts", "many", "attempts: “many” .* Use a whole number"),
        ("chek", "make", "unknown setting chek. Did you mean check"),
        ("chek", None, "unknown setting chek. Did you mean check"),
        ("#", "1", "is not a key. Write it like"),
        ("agents.claude.model.name", "x", "model is not a table"),
        ("check", "echo 日本", "Save the file as UTF-8"),
    ],
)
def test_a_bad_change_is_refused_with_cause_and_fix(key, typed, message):
    with pytest.raises(BadInput, match=message):
        change_settings(SETTINGS.encode("cp1252"), {key: typed})


def test_set_show_and_unset_agree(fleet):
    path = fleet.queue / "mdfleet.toml"
    path.write_bytes(SETTINGS.encode())

    fleet.cli("config", "set", "timeout=15m", "check=pytest -q")
    shown = tomllib.loads(fleet.cli("config", "show").stdout)
    assert (shown["timeout"], shown["check"], shown["attempts"]) == (900, "pytest -q", 3)

    refused = fleet.cli("config", "set", "attempts=2", "land=sometimes", code=1)
    assert "Use one of: merge, review, branch" in refused.stderr
    fleet.cli("config", "unset", "timeout", "check")
    assert path.read_bytes() == SETTINGS.encode()
