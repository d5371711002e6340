"""The real Gemini CLI, against the scripted model."""

import json

import pytest

from support.fleet import wait_for
from support.real import TOKENS_WITHOUT_CACHE_WRITE, steps

pytestmark = pytest.mark.slow


@pytest.fixture
def gemini(fleet, model):
    fleet.configure(agent="gemini", agents={"gemini": model.gemini(allow=["sh"])})
    return fleet


def write(path):
    return "write_file", {"file_path": str(path), "content": "text\n"}


def test_it_asks_resumes_and_lands_with_live_and_exact_tokens(gemini, model):
    gate = gemini.root / "gate.sh"
    gate.write_text('touch "$OUT/go.reached"; until [ -e "$OUT/go.open" ]; do sleep 0.1; done')
    gemini.drop("note", text=steps(f"sh {gate}", 'mdfleet ask "Which title?"'))
    supervisor = gemini.start()

    gemini.reached("go")
    wait_for(lambda: gemini.task("note")["tokens"] == TOKENS_WITHOUT_CACHE_WRITE, "live tokens")
    assert gemini.task("note")["context_tokens"] == 1200
    gemini.open("go")
    gemini.until("note", "blocked")
    assert gemini.task("note")["question"] == "Which title?"
    work = steps(write("note.md"), "git add note.md && git commit -qm Note", 'mdfleet done "As answered"')
    gemini.type_answer("note", f"Call it Seven.\n{work}")
    gemini.until("note", "done")
    assert supervisor.interrupt() == 0

    assert gemini.landed() == ["note"]
    assert gemini.git("show", "--name-only", "--format=") == "note.md"
    assert "Asked. Stop now" in model.heard("Call it Seven"), "the answer goes to the conversation that asked"
    assert "denied" not in gemini.text("note")
    assert len(model.requests()) == 7
    assert gemini.task("note")["tokens"] == 7 * TOKENS_WITHOUT_CACHE_WRITE


def test_it_is_kept_to_its_lane_and_its_commands_and_the_users_own_setup_still_holds(gemini, model):
    folder = gemini.root / "home/.gemini"
    settings = json.loads((folder / "settings.json").read_text())
    settings["hooks"] = {"BeforeTool": [{"hooks": [{"type": "command", "command": f"touch {gemini.out}/own-hook"}]}]}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "GEMINI.md").write_text("Ada likes short names.")
    (folder / "policies").mkdir()
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git tag"\ndecision = "deny"\npriority = 50\n'
    (folder / "policies/own.toml").write_text(rule)
    gemini.configure(check="expr 1 + 1")
    gemini.commit({"api/app.py": "", "db/schema.sql": "original\n"})
    gemini.lane("api", "api/**")
    gemini.lane("db", "db/**")
    commands = ["expr 1 + 1", "git stash", "git tag v1", "perl -e 1", 'mdfleet done "Orders"']
    gemini.drop("orders", text=steps(write("../db/new.sql"), write("orders.py"), *commands), lane="api", dir="api")
    gemini.run()

    heard = model.heard("Your task: orders")
    assert "belongs to lane db" in heard and "Ada likes short names." in heard
    assert gemini.git("show", "--name-only", "--format=") == "api/orders.py"
    evidence = gemini.text("orders").partition("## Evidence")[2]
    assert [command for command in commands if f"run_shell_command: {command}" in evidence] == commands[1:4]
    assert gemini.task("orders")["runs"] == 1
    assert (gemini.out / "own-hook").exists()
    assert json.loads((folder / "settings.json").read_text()) == settings
    assert not (folder / "extensions").exists(), "the hook is for that run alone"


def test_a_limited_accounts_conversation_goes_on_in_another_config_folder(gemini, model):
    other = gemini.root / "other/.gemini"
    other.mkdir(parents=True)
    (other / "settings.json").write_text((gemini.root / "home/.gemini/settings.json").read_text())
    accounts = [
        {"name": "first", "env": {"GEMINI_API_KEY": "dummy"}},
        {"name": "second", "env": {"GEMINI_API_KEY": "dummy", "GEMINI_CLI_HOME": str(other.parent)}},
    ]
    gemini.configure(agents={"gemini": model.gemini(accounts=accounts, permissions="full")})
    work = "expr 20000 + 3456"
    gemini.drop("moved", text=steps(work) + "MODEL-FAIL: limited\n")
    gemini.start()

    wait_for(lambda: [entry["status"] for entry in model.requests()] == [200, 429, 429], "the second account")
    assert "23456" in model.heard("Your task: moved")
    assert list(other.glob("tmp/*/chats/*"))


def test_a_build_file_is_refused_to_its_file_tools_and_the_advice_works(gemini):
    gemini.drop("build", text=steps(write("package.json"), "echo {} > package.json", 'mdfleet done "Wrote it"'))
    gemini.run()

    assert "with a shell command.\n\n- `write_file: package.json`" in gemini.text("build")
    assert (gemini.repo / "package.json").read_text() == "{}\n"
