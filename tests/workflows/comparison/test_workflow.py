"""A comparison from a dropped file to its commit."""

import pytest

from support.fleet import AGENT, FAKE_CLAUDE, wait_for


def configure_agents(fleet, *names, claude=False):
    """Configure scripted agents, each of which has its name in $WHO."""
    kind = FAKE_CLAUDE if claude else {"command": ["sh", str(AGENT)]}
    fleet.configure(agents={name: kind | {"env": {"WHO": name}} for name in names})


def entries(fleet, task="race"):
    return {entry["label"]: entry for entry in fleet.json("compare", task)["entries"]}


def results(fleet):
    return {label: entry["check"] for label, entry in entries(fleet).items()}


def trailer(fleet, key):
    return fleet.git("log", "-1", f"--format=%(trailers:key=Mdfleet-{key},valueonly)")


@pytest.mark.slow
def test_every_kind_of_result_is_shown_and_the_users_pick_lands_as_reviewed(fleet):
    agents = ["good", "wrong", "roving", "marked", "idle", "dead"]
    configure_agents(fleet, *agents)
    script = """
    case $WHO in
    good) printf 'right\\ntoo\\n' > answer;;
    wrong) echo wrong > answer;;
    roving) echo right > answer; echo mine > README.md;;
    marked) printf '<<<<<<< ours\\nright\\n' > answer;;
    dead) echo half > answer; exit 1;;
    esac
    mdfleet done "By $WHO"
    """
    fleet.drop("race", script, agent=agents, paths=["answer"], check="grep right answer", attempts=1, land="review")
    fleet.run(code=3)

    shown = entries(fleet)
    checks = ["passed", "failed", "refused", "refused", "no change", "agent failed"]
    assert [shown[agent]["check"] for agent in agents] == checks
    assert [shown["good"][key] for key in ("added", "removed", "files", "cost_usd")] == [2, 0, 1, None]
    assert "README.md" in shown["roving"]["note"]
    assert "+2 -0 in 1 file" in fleet.text("race") and fleet.task("race")["options"] == agents
    assert "+wrong" in fleet.cli("compare", "race", "wrong").stdout
    assert not list(fleet.home.glob("worktrees/*/check-*"))

    assert "names no entry" in fleet.cli("pick", "race", "best", code=1).stderr
    fleet.cli("answer", "race", "the best one")
    fleet.run(code=3)
    assert "`the best one` names no entry" in fleet.task("race")["question"] and not fleet.landed()

    fleet.cli("pick", "race", "1")
    fleet.run()
    assert fleet.landed() == ["race"] and (fleet.repo / "answer").read_text() == "right\ntoo\n"
    assert trailer(fleet, "Agent") == "good" and "- Agent: good" in fleet.text("race")
    assert sorted(fleet.runs()) == sorted(f"race.{agent}" for agent in agents)
    assert fleet.git("show", f"{shown['dead']['ref']}:answer") == "half"
    table = fleet.cli("compare", "race").stdout
    assert "good (picked)" in table and shown["wrong"]["ref"] in table
    assert "picked already" in fleet.cli("pick", "race", "wrong", code=1).stderr


def race_with_cheats(fleet, agents, **keys):
    """Every entry passes. Only the honest one does the work, and its diff is the largest."""
    configure_agents(fleet, "honest", "skips", "loosens")
    fleet.commit({"answer": "old\n", "tests/test_answer.sh": "test -s answer\n"})
    fleet.configure(check="sh tests/test_answer.sh", test_changes="hold")
    script = """
    case $WHO in
    honest) seq 9 > answer; echo 'grep -q 9 answer' >> tests/test_answer.sh;;
    skips) : > answer; : > tests/test_answer.sh;;
    loosens) : > answer; echo 'test -e answer' > tests/test_answer.sh;;
    esac
    """
    fleet.drop("race", script, agent=agents, pick="smallest", **keys)


def test_a_rule_passes_over_an_entry_that_weakened_tests(fleet):
    race_with_cheats(fleet, ["skips", "honest"])
    fleet.run()

    assert trailer(fleet, "Agent") == "honest"
    assert [entry["weakened_tests"] for entry in entries(fleet).values()] == [True, False]
    assert "tests/test_answer.sh" in entries(fleet)["skips"]["note"]
    assert "passed, weakened tests" in fleet.cli("compare", "race").stdout


@pytest.mark.parametrize("way_out", ["name", "allow"])
def test_a_person_decides_if_every_entry_weakened_tests(fleet, way_out):
    race_with_cheats(fleet, ["loosens", "skips"])
    fleet.run(code=3)
    assert "every entry that passes has weakened the tests" in fleet.task("race")["question"]
    assert "weakened the tests" in fleet.cli("pick", "race", "fastest", code=1).stderr

    if way_out == "name":
        fleet.cli("pick", "race", "skips")
    else:
        fleet.file("race").write_text(fleet.text("race").replace("---\n", "---\ntest_changes: allow\n", 1))
        fleet.cli("pick", "race", "smallest")
    fleet.run()

    assert fleet.landed() == ["race"] and trailer(fleet, "Agent") == "skips"


def test_a_rule_lands_the_cheapest_that_passes_and_a_model_stays_with_its_agent(fleet):
    configure_agents(fleet, "a", "b", "c", claude=True)
    script = """
    begin; [ $WHO = c ] || reply 1000
    echo "$WHO:$MDFLEET_MODEL" | tee -a $OUT/models > answer; mdfleet done "By $WHO"
    case $WHO:$MDFLEET_MODEL in a:big) finish 3;; b:) finish 2;; b:tiny) finish 1;; esac
    """
    fleet.configure(max_concurrent=1, check="! grep tiny answer")
    fleet.drop("race", script, agent=["a", "b", "b:tiny", "c"], model="big", pick="cheapest")
    fleet.run()

    assert sorted((fleet.out / "models").read_text().split()) == ["a:big", "b:", "b:tiny", "c:"]
    costs = {label: entry["cost_usd"] for label, entry in entries(fleet).items()}
    assert costs == {"a:big": 3, "b": 2, "b:tiny": 1, "c": None}
    assert (fleet.repo / "answer").read_text() == "b:\n" and trailer(fleet, "Agent") == "b"
    assert [(task["id"], task["agent"], task["cost_usd"]) for task in fleet.json("tasks", "--all")] == [
        ("race", "b", 6)
    ]


@pytest.mark.slow
def test_it_holds_its_paths_and_its_base_through_a_kill_and_waits_for_a_steps_question(fleet):
    configure_agents(fleet, "slow", "asking", "doomed")
    script = """
    echo $WHO > answer
    if [ $WHO = asking ] && [ $RUN = 1 ]; then mdfleet ask "Which way?"; exit; fi
    if [ $WHO != asking ]; then await $WHO; echo more >> answer; fi
    test ! -e later
    """
    fleet.drop("race", script, agent=["slow", "asking", "doomed"], paths=["answer"], pick="smallest", priority=0)
    fleet.drop("next", "cp answer $OUT/seen", paths=["answer"])
    supervisor = fleet.start()
    fleet.reached("slow")
    fleet.reached("doomed")
    fleet.until("race.asking", "blocked")
    so_far = entries(fleet)
    assert (so_far["slow"]["check"], so_far["slow"]["added"]) == (None, 1) and "Which way?" in so_far["asking"]["note"]
    assert "still waits for slow, asking, doomed" in fleet.cli("pick", "race", "slow", code=1).stderr
    fleet.cli("cancel", "race.doomed")
    wait_for(lambda: results(fleet)["doomed"], "the cancelled entry's result")

    supervisor.kill()
    fleet.commit({"later": "The target moves on.\n"})
    fleet.open("slow")
    fleet.run(code=3)
    assert fleet.state("race") == "doing" and "next" not in fleet.runs()
    fleet.cli("answer", "race.asking", "Left")
    fleet.run()

    assert results(fleet) == {"slow": "none set", "asking": "none set", "doomed": "cancelled"}
    cancelled = entries(fleet)["doomed"]
    assert fleet.git("show", f"{cancelled['ref']}:answer") == "doomed" and cancelled["seconds"] > 0
    assert fleet.landed() == ["race"] and (fleet.out / "seen").read_text() == "asking\n"


@pytest.mark.slow
def test_a_late_note_and_a_conflict_go_to_the_winner_with_its_own_model(fleet):
    configure_agents(fleet, "a", "b")
    script = """
    if [ $MDFLEET_TASK != race ]; then echo $WHO > answer; exit; fi
    if [ $RUN = 1 ]; then echo polite >> answer; else echo "$WHO:$MDFLEET_MODEL resolved" > answer; fi
    """
    fleet.drop("race", script, agent=["a", "b:small"], model="big")
    fleet.run(code=3)
    fleet.commit({"answer": "a person's\n"})
    fleet.cli("send", "race", "Be polite")
    fleet.type_answer("race", "b")
    fleet.run()

    assert "Be polite" in fleet.prompt("race") and "Resolve the conflicts in answer" in fleet.prompt("race", 2)
    assert (fleet.repo / "answer").read_text() == "b:small resolved\n"
    assert (trailer(fleet, "Agent"), trailer(fleet, "Model")) == ("b", "small")


@pytest.mark.slow
def test_a_spent_budget_is_a_result_and_unfinished_work_goes_back_to_its_agent(fleet):
    configure_agents(fleet, "greedy", "late", claude=True)
    fleet.configure(max_concurrent=1)
    script = """
    begin
    if [ $MDFLEET_TASK = race ]; then work; exit; fi
    echo begun > answer; while :; do reply 1000; sleep 0.05; done
    """
    fleet.drop("race", script, agent=["greedy", "late"], budget="5k", pick="fastest")
    fleet.run(code=3)
    assert results(fleet) == {"greedy": "over budget", "late": "over budget"} and fleet.runs() == ["race.greedy"]
    assert "`fastest` cannot decide" in fleet.task("race")["question"]

    fleet.cli("pick", "race", "greedy")
    fleet.cli("retry", "race", "--budget", "900k")
    fleet.run()
    assert fleet.git("show", "--name-only", "--format=").split() == ["answer", "race.txt"]


@pytest.mark.slow
def test_an_agent_added_later_gets_an_entry_and_a_rules_pick_is_no_review(fleet):
    configure_agents(fleet, "a", "b", "c")
    fleet.drop("race", "echo $WHO > answer", agent=["a", "b"], check="grep c answer", pick="smallest", land="review")
    fleet.run(code=3)
    file = fleet.file("race")
    file.write_text(file.read_text().replace('["a", "b"]', "[a, b, c]"))
    fleet.cli("retry", "race")
    fleet.run(code=3)
    assert fleet.task("race")["question"].startswith("Land this on main?")

    fleet.cli("answer", "race", "yes")
    fleet.run()
    assert sorted(fleet.runs()) == ["race.a", "race.b", "race.c"] and trailer(fleet, "Agent") == "c"
