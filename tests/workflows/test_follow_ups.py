"""A follow-up to an experiment, a comparison or a spec that is done."""

import pytest

from support import experiment
from support.fleet import AGENT, replace

pytestmark = pytest.mark.slow

SPEC = """
cd "$MDFLEET_RUN"
case $MDFLEET_STEP in
requirements) printf '## R1: Orders are stored\\nFor ever.\\n' > requirements.md;;
analysis) echo Nothing yet. > analysis.md;;
design) printf '## D1: The table\\nOne row an order.\\n' > design.md;;
tasks) printf '## Task table: Make it\\n- paths: table.txt\\n- check: true\\n- requirements: R1\\n' > tasks.md
    printf '\\nRUN: touch table.txt\\n' >> tasks.md;;
verification) printf 'Verdict: pass\\n\\nR1 is met.\\n' > verification.md;;
*) cd - && touch more.txt;;
esac
"""


def test_an_experiment_goes_on_and_its_trials_get_what_was_typed_and_sent(fleet):
    experiment.drop(fleet, "gain 5", "gain 7", trials=1)
    fleet.run()
    file = fleet.file("tune")
    replace(file, file.read_text().replace("trials: 1", "trials: 2") + "Try a wider net\n")
    assert fleet.json("send", "tune", "Keep it small")["sent_as"] == "follow-up"
    fleet.run()
    assert fleet.runs() == ["tune.trial-1", "tune.trial-2"] and fleet.landed() == ["tune", "tune"]
    assert "Try a wider net" in fleet.prompt("tune.trial-2") and "Keep it small" in fleet.prompt("tune.trial-2")


def test_a_comparisons_winner_does_the_follow_up_alone(fleet):
    fleet.configure(agents={name: {"command": ["sh", str(AGENT)], "env": {"WHO": name}} for name in ("one", "two")})
    fleet.drop("race", "echo $WHO >> answer", agent=["one", "two"])
    fleet.run(code=3)
    fleet.cli("pick", "race", "two")
    fleet.run()
    for text in ("Again", "Once more"):
        fleet.cli("send", "race", text)
        fleet.run()
    assert (fleet.repo / "answer").read_text() == "two\n" * 3
    assert fleet.git("log", "-1", "--format=%s") == "Once more"


def test_a_spec_is_not_planned_again_and_its_agent_is_told_what_its_tasks_landed(fleet):
    fleet.drop("shop", SPEC, kind="spec", auto=True)
    fleet.run()
    table = fleet.git("rev-parse", "HEAD")
    fleet.cli("send", "shop", "Add one more file")
    fleet.run()
    assert fleet.git("show", "--format=%s", "--name-only").split("\n\n") == ["Add one more file", "more.txt"]
    assert f"{table[:10]} on main, “Make it”, which changed `table.txt`" in fleet.prompt("shop")
