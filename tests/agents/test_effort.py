"""Which `effort` a run gets. test_real_effort.py shows that it reaches the model."""

import pytest

from mdfleet.agents.agy import Antigravity
from mdfleet.agents.protocol import Launch
from mdfleet.config.agent_settings import AgentSettings
from support.fleet import AGENT


def test_the_task_comes_first_then_its_lane_its_agent_and_the_queue(fleet):
    fleet.configure(effort="low", agents={"keen": {"command": ["sh", str(AGENT)], "effort": "high"}})
    fleet.lane("docs", "docs/**", effort="minimal")
    script = 'echo "$MDFLEET_TASK=$MDFLEET_EFFORT" >> "$OUT/efforts"'
    fleet.drop("queue", script, effort="2 days")
    fleet.drop("agent", script, agent="keen")
    fleet.drop("lane", script, agent="keen", lane="docs")
    fleet.drop("task", script, agent="keen", lane="docs", effort="max")
    fleet.drop("race", script, agent=["script", "keen"], paths=["race"], effort="medium")
    fleet.run(code=3)

    expected = {"queue=low", "agent=high", "lane=minimal", "task=max", "race.script=medium", "race.keen=medium"}
    assert set((fleet.out / "efforts").read_text().split()) == expected


def test_a_flag_that_is_not_understood_is_refused_and_not_taken_for_a_note(fleet):
    assert "Use one of: minimal" in fleet.cli("add", "Fix", "--effort", "huge", code=1).stderr
    assert "escalate: unknown agent nobody" in fleet.cli("add", "Fix", "--escalate", "nobody:big", code=1).stderr
    assert fleet.json("tasks") == []

    task = fleet.cli("add", "Fix", "--effort", "high", "--escalate", "claude:opus,codex", "--prove", "true").stdout
    assert "effort: high" in fleet.text(task.strip())


@pytest.mark.parametrize(
    ("model", "args", "expected"),
    [
        (None, (), ["high"]),
        ("gemini-3.8-flash", ("--effort", "low"), ["low"]),
        ("gemini-3.8-flash-low", (), []),
        ("claude-sonnet-4-6", (), []),
    ],
)
def test_antigravity_gets_its_nearest_level_where_it_takes_one(tmp_path, model, args, expected):
    settings = AgentSettings("agy", "agy", args=args, permissions="full")
    argv = Antigravity().command(Launch(settings, model, tmp_path, tmp_path, tmp_path, effort="max")).argv

    assert [argv[place + 1] for place, word in enumerate(argv) if word == "--effort"] == expected
