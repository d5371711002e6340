"""The real opencode, against the scripted model."""

import json

import pytest

from support.real import TOKENS_PER_REPLY, steps

COST_PER_REPLY = 0.0039225  # opencode reports this for the model.

pytestmark = pytest.mark.slow


@pytest.fixture
def opencode(fleet, model):
    fleet.configure(agent="opencode", agents={"opencode": model.opencode()})
    return fleet


def write(path):
    return "write", {"filePath": str(path), "content": "text\n"}


def test_it_asks_resumes_and_lands_with_exact_tokens_and_cost(opencode, model):
    helper = ("task", {"description": "Look", "prompt": "Look around.", "subagent_type": "general"})
    opencode.drop("note", text=steps(helper, 'mdfleet ask "Which title?"'))
    opencode.run(code=3)
    assert opencode.task("note")["question"] == "Which title?"

    opencode.configure(agents={"opencode": model.opencode(permissions="full")})
    opencode.type_answer("note", "Call it Seven.\n" + steps("echo Seven > note.md", 'mdfleet done "As answered"'))
    opencode.run()

    assert opencode.landed() == ["note"]
    assert (opencode.repo / "note.md").read_text() == "Seven\n"
    assert "Asked. Stop now" in model.heard("Call it Seven"), "the answer goes to the conversation that asked"
    assert len(model.requests()) == 7, "one of them the sub-agent's"
    assert opencode.task("note")["tokens"] == 7 * TOKENS_PER_REPLY
    assert opencode.task("note")["cost_usd"] == pytest.approx(7 * COST_PER_REPLY)


def test_it_is_kept_to_its_lane_and_its_commands_and_the_users_own_rules_still_hold(opencode, model):
    own = opencode.root / "home/.config/opencode/opencode.json"
    own.parent.mkdir(parents=True)
    rules = {"bash": {"*": "ask", "git stash *": "ask", "git tag *": "deny", "uname *": "allow"}}
    own.write_text(json.dumps({"permission": rules}))
    opencode.configure(check="expr 1 + 1")
    opencode.commit({"api/app.py": "", "db/schema.sql": "original\n"})
    opencode.lane("api", "api/**")
    opencode.lane("db", "db/**")
    writes = [write("../db/new.sql"), write(opencode.repo / "api/direct.py"), write("orders.py")]
    commands = ["expr 1 + 1", "uname", "git stash", "git tag v1", "perl -e 1", 'mdfleet done "Orders"']
    opencode.drop("orders", text=steps(*writes, *commands), lane="api", dir="api")
    opencode.run()

    heard = model.heard("Your task: orders")
    assert "belongs to lane db" in heard and "outside your worktree" in heard
    assert opencode.git("show", "--name-only", "--format=") == "api/orders.py"
    assert opencode.git("status", "--porcelain") == ""
    evidence = opencode.text("orders").partition("## Evidence")[2]
    assert [command for command in commands if f"bash: {command}" in evidence] == commands[2:5]
    assert opencode.task("orders")["runs"] == 1
    assert "plugin" not in own.read_text(), "the hook is for that run alone"


def test_its_silent_wait_on_a_usage_limit_is_seen_and_the_next_account_takes_over(opencode, model):
    accounts = [{"name": key, "env": {"ANTHROPIC_API_KEY": key}} for key in ("limited", "dummy")]
    opencode.configure(agents={"opencode": model.opencode(accounts=accounts)})
    opencode.drop("note", text=steps(write("note.md"), 'mdfleet done "Noted"'), attempts=1)

    assert "usage limit" in opencode.run()
    assert opencode.landed() == ["note"]
    assert [entry["status"] for entry in model.requests()] == [429, 200, 200, 200]
