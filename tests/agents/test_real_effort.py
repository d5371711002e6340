"""`effort` and `escalate` with the real programs: what the model server is asked for."""

import json

import pytest

from support.real import steps
from support.sandbox_stories import attach_and_type

pytestmark = pytest.mark.slow

OWN_CHOICE = {
    "claude": ["--effort", "high"],
    "codex": ["-c", "model_reasoning_effort=high"],
    "opencode": ["--variant", "high"],
}


def configure(fleet, model, program, args=(), **settings):
    table = getattr(model, program)()
    home = fleet.root / "home"
    if program == "codex":
        # `attach` passes no `args`, so the model's address goes in the user's settings.
        config = [setting.replace("=scripted", '="scripted"') for setting in table.pop("args")[1::2]]
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text("\n".join([*config, "check_for_update_on_startup = false"]))
    if program == "opencode":
        table["model"] = "anthropic/claude-opus-4-6"  # It has the levels low, medium, high and max.
    fleet.configure(agent=program, agents={program: table | {"args": list(args)}}, **settings)


def effort_asked(model, mentioning):
    request = model.requests(mentioning)[-1]["request"]
    return (request.get("output_config") or request["reasoning"])["effort"]


@pytest.mark.parametrize("program", OWN_CHOICE)
def test_it_reaches_the_model_in_a_new_and_a_resumed_run_and_the_users_args_win(fleet, model, program):
    def resume(word):
        fleet.cli("answer", "talk", steps(f"mdfleet ask {word}?"))
        fleet.run(code=3)
        assert "Your task: talk" in model.heard(word), "it is one conversation"
        return effort_asked(model, word)

    configure(fleet, model, program, effort="max")
    fleet.drop("talk", text=steps("mdfleet ask First?"))
    fleet.run(code=3)
    assert effort_asked(model, "First?") == "max"

    fleet.configure(effort="minimal")
    assert resume("Lowered") == "low"

    configure(fleet, model, program, args=OWN_CHOICE[program])
    assert resume("Overruled") == "high"


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_it_reaches_the_model_when_a_person_attaches(fleet, model, program):
    configure(fleet, model, program)
    fleet.drop("talk", text=steps("mdfleet ask First?"))
    fleet.run(code=3)
    folders = [fleet.repo, fleet.task("talk")["worktree"], *fleet.home.glob("queues/*/runs/talk.*")]
    trusted = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}, "projects": trusted}
    (fleet.root / "home/.claude.json").write_text(json.dumps(state))
    (fleet.root / "home/.claude").mkdir(exist_ok=True)
    (fleet.root / "home/.claude/settings.json").write_text('{"tui": "default"}')
    fleet.configure(effort="max")

    attach_and_type(fleet, "talk", "Done.", "Typed by hand", until=lambda: model.requests("Typed by hand"))

    assert effort_asked(model, "Typed by hand") == "max"


def test_opus_takes_over_from_sonnet_in_a_fresh_conversation(fleet, model):
    fleet.configure(agent="claude:sonnet", escalate=["claude:opus"], agents={"claude": model.claude()})
    script = steps("expr 20000 + 3456", "echo try >> tries", "mdfleet done Tried")
    fleet.drop("fix", text=script, check="test $(wc -l < tries) = 2")
    fleet.run()

    takeover = model.requests("you take over from another model")[0]["request"]
    assert "opus" in takeover["model"]
    assert "23456" not in json.dumps(takeover)
    by_model = {row["name"].split("-")[1]: row for row in fleet.json("usage")["by"]["model"]}
    assert (by_model["sonnet"]["first_try_share"], by_model["sonnet"]["landed"]) == (0, 0)
    assert (by_model["opus"]["first_tries"], by_model["opus"]["landed"]) == (0, 1)
