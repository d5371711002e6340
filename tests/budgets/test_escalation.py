"""`escalate`: which agent and model get each run of a task whose work fails its checks."""

import pytest

from support.fleet import AGENT, FAKE_CLAUDE
from support.reviews import reviewed_by, use_reviewer

# Each run notes who it is, and leaves its model's name as the work.
ATTEMPT = 'echo "$WHO:$MDFLEET_MODEL" | tee -a "$OUT/who" > answer'


@pytest.fixture
def fleet(fleet):
    agents = {name: {"command": ["sh", str(AGENT)], "env": {"WHO": name}} for name in ("a", "b")}
    fleet.configure(agent="a:small", agents=agents)
    return fleet


def who(fleet):
    return (fleet.out / "who").read_text().split()


def test_the_stronger_model_starts_a_fresh_conversation_with_the_work_the_notes_and_the_failure(fleet):
    fleet.configure(agent="claude:sonnet", escalate=["claude:opus"], agents={"claude": FAKE_CLAUDE})
    script = """
        begin; reply 10; echo "$MDFLEET_MODEL" >> answer
        echo "learned by $MDFLEET_MODEL" >> "$MDFLEET_RUN/KNOWLEDGE.md"
        mdfleet done "Did it"; finish $RUN
    """
    fleet.drop("fix", script, check="grep opus answer || { expr 1200 + 34; exit 1; }")
    fleet.run()

    assert (fleet.repo / "answer").read_text() == "sonnet\nopus\n"
    assert "--model opus" in fleet.args("fix", 2) and "--resume" not in fleet.args("fix", 2)
    for part in ("# Your task: fix", "learned by sonnet", "1234", "you take over from another model"):
        assert part in fleet.prompt("fix", 2)
    assert "- Escalated: from claude:sonnet to claude:opus" in fleet.text("fix")
    assert "Escalated from claude:sonnet to claude:opus" in fleet.audit()
    assert fleet.task("fix")["model"] == "opus"


def test_each_entry_gets_a_try_whatever_attempts_says_and_a_persons_choice_wins(fleet):
    fleet.configure(escalate=["a:small", "a:big", "b"], attempts=1)
    fleet.drop("fix", ATTEMPT, check="false")
    fleet.run(code=3)
    assert who(fleet) == ["a:small", "a:big", "b:"]
    assert "attempt 3 of 3" in fleet.text("fix")

    fleet.cli("retry", "fix")
    fleet.run(code=3)
    assert who(fleet)[3:] == ["b:"], "a new supervisor stays on the last entry"

    fleet.cli("retry", "fix", "--agent", "a:small", "--attempts", "2")
    fleet.run(code=3)
    assert who(fleet)[4:] == ["a:small", "a:small"]


@pytest.mark.parametrize("edited", ["task", "settings"])
def test_an_edit_takes_the_task_back_from_the_entry(fleet, edited):
    fleet.configure(escalate=["b", "b:big"])
    fleet.drop("fix", f"{ATTEMPT}\n[ $RUN != 2 ] || mdfleet ask Well?", check="test $(wc -l < $OUT/who) = 4")
    fleet.run(code=3)
    if edited == "task":
        fleet.file("fix").write_text(fleet.text("fix").replace("---\n", "---\nagent: a:small\n", 1))
    else:
        fleet.configure(escalate=[])
    fleet.cli("answer", "fix", "Go on.")
    fleet.run()

    assert who(fleet) == ["a:small", "b:", "a:small", "a:small"]


def test_an_entry_has_its_own_fallback_which_is_then_not_tried_again(fleet):
    fleet.configure(agents={"absent": {"command": ["no-such-program"], "fallback": ["b:big"]}})
    fleet.lane("all", "answer", escalate=["absent", "b:big", "b:huge"])
    fleet.drop("fix", ATTEMPT, lane="all", check="grep huge answer")
    fleet.run()

    assert who(fleet) == ["a:small", "b:big", "b:huge"]


def test_a_refusal_by_a_gate_a_red_target_and_a_comparisons_entry_escalate_nothing(fleet):
    fleet.configure(escalate=["b:big"], attempts=2, protected=["answer"], check="false")
    fleet.drop("trespass", ATTEMPT)
    fleet.drop("red", ATTEMPT.replace("answer", "red"))
    fleet.drop("race", ATTEMPT.replace("answer", "race"), agent=["a:one", "a:two"], paths=["race"])
    fleet.run(code=None)

    assert sorted(who(fleet)) == ["a:one", "a:small", "a:small", "a:small", "a:two"]


def test_a_rejection_escalates_nothing_but_ends_the_first_try(fleet):
    use_reviewer(fleet, escalate=["b:big"])
    review = "if grep -q 2 round; then mdfleet approve Good; else mdfleet reject Again; fi"
    fleet.drop("fix", f"{ATTEMPT}; echo $RUN > round", reviewed_by(review))
    fleet.run()

    assert who(fleet) == ["a:small", "a:small"]
    keys = ("review_runs", "landed", "first_try_share")
    by_agent = {row["name"]: [row[key] for key in keys] for row in fleet.json("usage")["by"]["agent"]}
    assert by_agent == {"a": [0, 1, 0], "critic": [2, 0, None]}


@pytest.mark.parametrize("key", [{"escalate": ["absent:big"]}, {"reviewer": "absent"}])
def test_doctor_finds_a_missing_program(fleet, key):
    fleet.configure(agents={"absent": {"command": ["no-such-program"]}})
    fleet.cli("doctor", "--quick")

    fleet.configure(**key)

    assert "absent cannot run: no-such-program is not installed" in fleet.cli("doctor", "--quick", code=1).stdout


def test_a_lanes_model_is_not_given_to_another_agent_that_takes_over(fleet):
    fleet.configure(agent="a", escalate=["b"])
    fleet.lane("core", "answer", model="small")
    fleet.drop("fix", ATTEMPT, lane="core", check="grep b: answer")
    fleet.run()

    assert who(fleet) == ["a:small", "b:"]
