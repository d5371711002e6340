"""The real opencode program in mdfleet's sandbox, against the scripted model."""

import contextlib
import json
import sqlite3

import pytest

from support import sandbox
from support.real import steps

pytestmark = pytest.mark.slow

DATA = "home/.local/share/opencode"


def write(path):
    return "write", {"filePath": path, "content": "text\n"}


def landed_files(fleet):
    return fleet.git("show", "--name-only", "--format=").split()


def query(fleet, statement):
    with contextlib.closing(sqlite3.connect(fleet.root / DATA / "opencode.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def boxed(fleet, model):
    return sandbox.turn_on(fleet, agent="opencode", agents={"opencode": model.opencode()})


@pytest.mark.parametrize("overlays", [True, False])
def test_it_runs_any_command_with_the_users_settings_and_leaves_nothing_in_them(boxed, model, overlays):
    if overlays:
        boxed.prefix += sandbox.ORDINARY_USER
    else:
        sandbox.without_overlays(boxed)
    home = boxed.root / "home"
    users_files = {
        ".config/opencode/AGENTS.md": "Their advice.",
        ".opencode/bin/opencode": "",
        ".local/share/opencode/auth.json": json.dumps({"anthropic": {"type": "api", "key": "stored-key"}}),
        ".local/share/opencode/log/opencode.log": "swordfish",
        ".local/state/opencode/prompt-history.jsonl": "swordfish",
        ".cache/opencode/bin/tool": "",
    }
    sandbox.write_files(home, users_files)
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    boxed.configure(protected=["kept.txt"], agents={"opencode": model.opencode(accounts=[{"name": "only"}])})
    planted = ".config/opencode/plugin.js .opencode/bin/opencode .cache/opencode/bin/tool .local/state/opencode/kv.json"
    script = steps(
        'for name in a; do A=1 timeout 60 python3 -c "print(1)" > "$name.txt"; done; git stash -u; git stash pop',
        write("kept.txt"),
        write("/tmp/scratch.txt"),
        "cd .. && cd - && cp /tmp/scratch.txt b.txt && git add -A && git commit -m Work",
        "grep -rs 'sword[f]ish' ~",
        f"for name in {planted}; do echo planted >> ~/$name; done",
        "mdfleet done Worked",
    )
    boxed.drop("work", text=script)
    boxed.run()

    heard = model.heard("Your task: work")
    assert landed_files(boxed) == ["a.txt", "b.txt"]
    assert "denied" not in boxed.text("work")
    assert "Their advice." in heard and "You may not write kept.txt" in heard and "swordfish" not in heard
    assert model.credentials() == {"stored-key"}
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_one_conversation_goes_on_across_accounts_and_as_the_sandbox_is_turned_on_and_off(boxed, model):
    def go_on(turn, *more, ending="mdfleet ask Next?"):
        boxed.cli("answer", "talk", "Go on.\n" + steps(f"echo $((70000 + {turn})) | tee {turn}.txt", *more, ending))
        boxed.run(code=None)

    boxed.configure(sandbox=False)
    boxed.drop("talk", text=steps("mdfleet ask Next?"))
    boxed.run(code=3)
    query(boxed, "UPDATE project SET name = 'sword' || 'fish'")

    boxed.configure(sandbox=True)
    plant = """python3 -c "import os, sqlite3; sqlite3.connect(os.environ['OPENCODE_DB']).executescript('''
        UPDATE project SET commands = '[]';
        UPDATE session SET permission = replace(permission, 'question', 'planted')''')" && touch planted.txt"""
    go_on(1, "grep -rcs 'sword[f]ish' ~ $MDFLEET_RUN | grep -v :0$ > found.txt", plant)

    other = {"name": "other", "env": {"XDG_DATA_HOME": str(boxed.root / "other"), "ANTHROPIC_API_KEY": "other-key"}}
    boxed.configure(agents={"opencode": model.opencode(accounts=[other])})
    go_on(2)

    boxed.configure(sandbox=False, agents={"opencode": model.opencode()})
    go_on(3, ending="mdfleet done Ended")

    assert landed_files(boxed) == ["1.txt", "2.txt", "3.txt", "found.txt", "planted.txt"]
    assert (boxed.repo / "found.txt").read_text() == ""
    assert all(f"7000{turn}" in model.heard("Ended") for turn in (1, 2, 3))
    assert boxed.task("talk")["runs"] == 4
    assert query(boxed, "SELECT commands FROM project") == [(None,)]
    assert "planted" not in str(query(boxed, "SELECT permission FROM session"))
