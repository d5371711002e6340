"""Falling back to other accounts and agents, with the real Claude Code and the real Codex."""

import pytest

from support.real import steps

pytestmark = pytest.mark.slow


def test_a_task_goes_on_with_a_second_account_and_then_with_codex(fleet, model):
    def account(name, steps_left):
        token = f"limited-after-{steps_left}"
        return {"name": name, "env": {"CLAUDE_CONFIG_DIR": f"~/.claude-{name}", "CLAUDE_CODE_OAUTH_TOKEN": token}}

    claude = model.claude(accounts=[account("first", 1), account("second", 2)], fallback=["codex"])
    fleet.configure(agent="claude", attempts=1, agents={"claude": claude, "codex": model.codex()})
    work = [f"echo {word} >> trail.txt" for word in ("one", "two", "three")]
    fleet.drop("night", text=steps(*work, "mdfleet done Finished"))
    fleet.run()

    # The second account goes on in the same conversation. Codex has a new one, so the scripted model starts over.
    assert (fleet.repo / "trail.txt").read_text().split() == ["one", "two", "one", "two", "three"]
    assert (fleet.task("night")["failures"], fleet.task("night")["runs"]) == (0, 3)
    cooldowns = {entry["account"]: entry["cause"] for entry in fleet.json("status")["resting"]}
    assert cooldowns == {"claude/first": "usage limit", "claude/second": "usage limit"}
    assert "Mdfleet-Agent: codex" in fleet.git("log", "-1", "--format=%B")


def test_a_bad_login_is_not_retried_for_minutes(fleet, model):
    expired = {"name": "expired", "env": {"ANTHROPIC_API_KEY": "bad-key", "CLAUDE_CODE_MAX_RETRIES": "10"}}
    accounts = [expired, {"name": "good", "env": {"ANTHROPIC_API_KEY": "dummy"}}]
    fleet.configure(agent="claude", attempts=1, agents={"claude": model.claude(accounts=accounts)})
    fleet.drop("night", text=steps("echo made > made.txt", "mdfleet done ok"))
    fleet.run(code=3)  # The account that is set aside needs the user.

    assert fleet.landed() == ["night"]
    assert [entry["status"] for entry in model.requests()].count(401) < 5
    assert [cooldown["cause"] for cooldown in fleet.json("status")["resting"]] == ["bad login"]
