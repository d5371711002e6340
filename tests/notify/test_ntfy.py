"""Questions and answers through a real ntfy server."""

import re

import pytest

from mdfleet.config.layout import Layout
from support import experiment
from support.ntfy import TOPIC, Ntfy, code_of

ASK = "mdfleet ask 'Which database?' --option Postgres --option SQLite"


@pytest.fixture
def ntfy(fleet):
    with Ntfy(fleet.root) as server:
        fleet.configure(notify=server.settings)
        yield server


def asks(times=1):
    return f"if [ $RUN -le {times} ]; then {ASK}; else echo done > $MDFLEET_TASK.txt; fi"


@pytest.mark.slow
def test_a_reply_counts_once_for_its_own_question_and_only_with_its_secret(fleet, ntfy):
    fleet.drop("db", asks(times=2))
    fleet.start()
    first = ntfy.wait("Which database?")
    ntfy.type("Oracle")
    ntfy.type("bbbbbbbb Oracle")
    ntfy.type("/add Install Oracle")
    ntfy.tap(first, "SQLite")

    second = ntfy.wait("Which database?", count=2)
    ntfy.tap(first, "Postgres")
    ntfy.wait("no longer open")
    assert fleet.state("db") == "blocked"

    ntfy.type(f"{code_of(second).capitalize()} DuckDB, s'il vous plaît")
    fleet.until("db", "done")
    answers = re.findall(r"## Answer\s+(.+)", fleet.text("db"))
    assert answers == ["SQLite", "DuckDB, s'il vous plaît"]
    assert fleet.runs() == ["db"] * 3
    fleet.supervisors[0].interrupt()
    assert fleet.audit().count("answered by ntfy") >= 2
    assert code_of(second) not in fleet.git("log", "-p", cwd=fleet.queue)


@pytest.mark.slow
def test_a_burst_is_one_message_that_is_not_repeated_and_each_question_in_it_can_be_answered(fleet, ntfy):
    fleet.configure(notify=ntfy.settings | {"gather": "1h"})
    for task in "ab":
        fleet.drop(task, asks())
    fleet.run(code=3)
    fleet.run(code=3)
    (gathered,) = ntfy.messages()
    assert gathered["title"] == "2 questions"
    (memory,) = (Layout(fleet.queue).state_dir / "notify").glob("*.json")
    assert memory.stat().st_mode & 0o077 == 0

    a, b = re.findall(r"Code: (\w+)", gathered["message"])
    ntfy.type(f"{a} #2")  # while no supervisor runs
    fleet.start()
    ntfy.type(b)
    ntfy.tap(ntfy.wait(f"send: {b}"), "Postgres")
    for task, answer in (("a", "SQLite"), ("b", "Postgres")):
        fleet.until(task, "done")
        assert f"## Answer\n\n{answer}" in fleet.text(task)


@pytest.mark.slow
def test_a_dead_server_holds_up_no_work_and_gets_the_question_when_it_is_back(fleet, ntfy):
    ntfy.stop()
    fleet.drop("db", asks())
    fleet.drop("other")
    supervisor = fleet.start()
    supervisor.says("ntfy cannot send")
    fleet.until("other", "done")
    ntfy.start()
    ntfy.tap(ntfy.wait("Which database?"), "SQLite")
    fleet.until("db", "done")
    assert len(ntfy.messages("Which database?")) == 1
    assert TOPIC not in supervisor.output


@pytest.mark.slow
def test_a_protected_topic_set_while_running_is_used_and_its_buttons_work(fleet, ntfy):
    token = ntfy.protect()
    assert "403" in fleet.cli("notify", "test", code=1).stdout
    fleet.configure(notify={})
    fleet.drop("plan", "echo Step one > $MDFLEET_RUN/PLAN.md", plan="approve")
    fleet.start(env={"TOPIC": TOPIC, "TOKEN": token})
    fleet.until("plan", "blocked")
    fleet.configure(notify=ntfy.settings | {"ntfy_topic": "$TOPIC", "ntfy_token": "${TOKEN}"})
    question = ntfy.wait("Approve this plan?")
    assert "Step one" in question["message"]
    assert "below" not in question["message"]
    ntfy.tap(question, "yes")
    ntfy.wait("Answered plan: yes")


def test_agents_and_checks_do_not_inherit_the_variables_that_notify_names(fleet, ntfy):
    fleet.configure(notify=ntfy.settings | {"ntfy_topic": "$TOPIC"}, check="env > $OUT/check")
    fleet.drop("look", "env > $OUT/agent; touch look.txt")
    fleet.run(env={"TOPIC": TOPIC})
    assert TOPIC not in (fleet.out / "agent").read_text() + (fleet.out / "check").read_text()


@pytest.mark.slow
def test_a_trials_question_is_sent_and_can_be_answered_after_its_experiment_has_landed(fleet, ntfy):
    experiment.drop(fleet, f"{ASK}; gain 5")
    fleet.start()
    fleet.until("tune", "done")
    ntfy.tap(ntfy.wait("Which database?"), "SQLite")
    fleet.until("tune.question-1", "done")
    assert "## Answer\n\nSQLite" in fleet.text("tune.question-1") and fleet.runs() == ["tune.trial-1"]
