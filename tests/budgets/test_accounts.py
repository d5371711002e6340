"""Usage limits, failed logins and fallback agents. These faults cost no attempt, so tasks here get only one."""

import json
import time
from itertools import pairwise

import pytest

from mdfleet.agents.protocol import Fault
from mdfleet.budgets import accounts
from mdfleet.budgets.breaker import FIRST_PROBE, TASKS, Breaker
from support.fleet import wait_for


@pytest.fixture(autouse=True)
def one_attempt(request):
    if "fleet" in request.fixturenames:
        request.getfixturevalue("fleet").configure(attempts=1)


def used_accounts(fleet):
    return (fleet.out / "accounts").read_text().split()


@pytest.mark.slow
def test_a_limited_task_moves_to_the_next_account_and_then_to_the_fallback(fleet):
    fleet.use_fake_claude("work", "home", fallback=["script"])
    fleet.drop(
        "night",
        """
        echo "${ACCOUNT:-fallback}" >> trail.txt
        if [ "$ACCOUNT" ]; then begin; reply 10
            echo "Seen by $ACCOUNT" >> "$MDFLEET_RUN/KNOWLEDGE.md"; limited 3600; fi
        """,
    )
    fleet.run()

    assert (fleet.repo / "trail.txt").read_text().split() == ["work", "home", "fallback"]
    assert "--resume talk-1" in fleet.args("night", 2)
    assert "Seen by work\nSeen by home" in fleet.prompt("night", 3)
    assert fleet.task("night")["failures"] == 0
    assert "claude/work: usage limit" in fleet.audit()


@pytest.mark.slow
def test_a_cooldown_survives_a_restart_while_other_agents_keep_running(fleet):
    fleet.use_fake_claude()
    fleet.drop("limited", "begin; limited 3600")
    fleet.run(code=3)
    fleet.drop("later", "begin; work")
    fleet.drop("plain", agent="script")
    output = fleet.run(code=3)

    assert fleet.runs() == ["limited", "plain"]
    assert "later is waiting: claude rests until" in output
    [cooldown] = fleet.json("status")["resting"]
    assert cooldown["cause"] == "usage limit" and 3500 < cooldown["until"] - time.time() < 3602


@pytest.mark.slow
def test_when_every_account_is_in_cooldown_the_fleet_waits_and_then_staggers_its_runs(fleet):
    fleet.use_fake_claude()
    fleet.drop("first", "begin; [ $RUN = 1 ] && limited 2; await go; work", priority=0)
    supervisor = fleet.start("--until-idle")
    supervisor.says("claude rests until")
    for name in ("second", "third"):
        fleet.drop(name, f"begin; await {name}; work")
    fleet.reached("third")
    for gate in ("go", "second", "third"):
        fleet.open(gate)

    assert supervisor.process.wait(60) == 0
    records = (json.loads((fleet.queue / f"notes/{name}/record.json").read_text()) for name in fleet.landed())
    claimed = sorted(record["claimed"] for record in records)
    assert len(claimed) == 3 and min(b - a for a, b in pairwise(claimed)) > accounts.STAGGER / 2


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["throttled", "overloaded"])
def test_a_transient_fault_is_retried_on_the_same_account(fleet, stream):
    fleet.use_fake_claude("subscription", "paid")
    fleet.drop("patient", f"begin; if [ $RUN = 1 ]; then play {stream}; exit 1; fi; work")
    fleet.run()

    assert used_accounts(fleet) == ["subscription", "subscription"]


@pytest.mark.slow
def test_a_task_with_repeated_server_errors_does_not_block_the_account_for_other_tasks(fleet):
    fleet.use_fake_claude()
    fleet.configure(max_concurrent=1)
    fleet.drop("poison", "begin; play overloaded; exit 1", priority=0)
    fleet.drop("sound", "begin; work")
    fleet.start()
    fleet.until("sound", "done")

    assert fleet.task("poison")["failures"] == 0


@pytest.mark.slow
def test_a_bad_login_stops_the_run_at_its_first_retry_and_is_reported_once(fleet):
    fleet.use_fake_claude("expired", "good")
    for name in ("a", "b", "c"):
        fleet.drop(name, "begin; if [ $ACCOUNT = expired ]; then play auth | head -n 2; await never; fi; work")
    log, _, needs = fleet.run(code=3).partition("Needs you")

    assert sorted(fleet.landed()) == ["a", "b", "c"]
    assert [text.count("claude/expired is set aside (bad login)") for text in (log, needs)] == [1, 1]


@pytest.mark.slow
def test_an_account_without_credit_waits_for_resume(fleet):
    fleet.use_fake_claude()
    fleet.drop("broke", "begin; if [ $RUN = 1 ]; then play no-credit; exit 1; fi; work")
    fleet.start().says("Add credit, then run `mdfleet resume`")
    assert fleet.runs() == ["broke"]

    fleet.cli("resume")
    fleet.until("broke", "done")


def test_a_missing_program_or_variable_delays_tasks_and_costs_no_attempt(fleet):
    absent = {"command": ["no-such-agent"]}
    keyless = {"command": ["true"], "env": {"KEY": "$NO_SUCH_KEY"}}
    fleet.configure(agents={"absent": absent, "keyless": keyless, "covered": absent | {"fallback": ["script"]}})
    fleet.configure(attempts=3, agents={"uncommitted": {"command": ["./my-agent"]}})
    for agent in ("absent", "keyless", "covered", "uncommitted"):
        fleet.drop(agent, agent=agent)
    output = fleet.run(code=3)

    assert fleet.landed() == ["covered"]
    assert "must be committed" in fleet.task("uncommitted")["question"] and not fleet.task("uncommitted")["failures"]
    assert fleet.state("absent") == fleet.state("keyless") == "todo"
    assert "no-such-agent is not installed" in output and "$NO_SUCH_KEY, which is not set" in output


@pytest.mark.slow
def test_an_account_is_skipped_once_only_its_reserve_is_left(fleet):
    fleet.use_fake_claude("mine", "spare", reserve="10%")
    fleet.drop("first", "begin; window allowed 0.89 3600; work")
    fleet.drop("second", "begin; window allowed 0.92 3600; work", depends_on=["first"])
    fleet.drop("third", "begin; work", depends_on=["second"])
    fleet.run()

    assert used_accounts(fleet) == ["mine", "mine", "spare"]


def test_text_about_limits_in_a_tools_output_is_not_a_limit(fleet):
    fleet.use_fake_claude()
    result = {"type": "tool_result", "content": "429 rate_limit: You have hit your usage limit"}
    event = json.dumps({"type": "user", "message": {"content": [result]}})
    fleet.drop("reader", f"begin; echo '{event}'; exit 1")
    fleet.run(code=3)

    assert fleet.state("reader") == "blocked"
    assert fleet.json("status")["resting"] == []


@pytest.mark.slow
def test_when_every_run_fails_the_same_way_the_fleet_pauses_and_blocks_no_task(fleet):
    fleet.configure(attempts=3, max_concurrent=2)
    names = [f"t{number}" for number in range(12)]
    for name in names:
        fleet.drop(
            name,
            f'[ -e "$OUT/mended" ] || {{ echo "libssl.so.3 is missing for $MDFLEET_TASK"; exit 127; }}; touch {name}',
        )
    supervisor = fleet.start()
    supervisor.says("Paused: every run fails alike: The agent exited with 127. libssl.so.3 is missing")
    wait_for(lambda: all(task["phase"] != "running" for task in fleet.json("tasks")))

    assert len(set(fleet.runs())) <= TASKS + 2
    assert not list((fleet.queue / "blocked").glob("*.md"))
    (fleet.out / "mended").touch()
    fleet.cli("resume")
    wait_for(lambda: len(fleet.landed()) == len(names), "all to land")


def test_a_tripped_breaker_periodically_allows_one_untried_task():
    breaker = Breaker()
    assert [breaker.fail(f"t{n}", "It exited with 1.", f"pid {n}", now=0) for n in range(TASKS)] == [False] * 3 + [True]
    assert breaker.allows("fresh", now=0) and not breaker.allows("t0", now=0)
    breaker.note_start(now=10)
    assert breaker.fail("fresh", "It exited with 1.", "pid 99", now=11)
    assert not breaker.allows("next", now=10 + FIRST_PROBE - 1) and breaker.allows("next", now=10 + FIRST_PROBE)
    assert breaker.allows("t0", now=10 + 2 * FIRST_PROBE), "with no fresh task, an old one is tried"
    assert not breaker.fail("t0", "It exited with 1.", "pid 7", now=200), "at its own cost"
    assert not breaker.fail("next", "It exited with 1.", "another cause", now=100)


def test_cooldowns_without_a_reset_time_double_and_simultaneous_failures_count_once():
    first = accounts.next_cooldown(None, Fault.USAGE_LIMIT, "", None, started=0, now=10)
    assert first.until == 70
    assert accounts.next_cooldown(None, Fault.USAGE_LIMIT, "", resets_at=1.8e12, started=0, now=10) == first
    assert accounts.next_cooldown(first, Fault.USAGE_LIMIT, "", None, started=5, now=11) == first
    assert accounts.next_cooldown(first, Fault.THROTTLED, "", None, started=5, now=11) == first
    assert accounts.next_cooldown(first, Fault.USAGE_LIMIT, "", resets_at=3, started=70, now=71).until == 71 + 120
