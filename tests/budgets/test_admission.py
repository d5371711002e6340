"""Task and daily budgets, and the handover to a fresh run when the context window is nearly full."""

import json
import shutil

import pytest

from support.fleet import wait_for

SPEND = "while :; do reply 1000; sleep 0.05; done"


@pytest.mark.slow
def test_a_task_over_its_budget_is_stopped_mid_run_and_stays_stopped_until_it_is_raised(fleet):
    fleet.use_fake_claude()
    fleet.drop("greedy", f"begin; if [ $RUN = 1 ]; then echo kept > kept.txt; {SPEND}; fi; work", budget="5k")
    fleet.run(code=3)
    assert "budget of 5.0k tokens" in fleet.task("greedy")["question"]

    fleet.cli("retry", "greedy")
    fleet.run(code=3)
    assert fleet.runs() == ["greedy"]

    fleet.file("greedy").write_text(fleet.text("greedy").replace('"5k"', "900k"))
    fleet.run()
    assert (fleet.repo / "kept.txt").exists()


@pytest.mark.slow
def test_a_budget_changed_during_a_run_applies_to_that_run(fleet):
    fleet.use_fake_claude()
    fleet.configure(budget="100k")
    fleet.drop("spender", "begin; reply 5000; await never")
    fleet.start()
    fleet.reached("never")
    fleet.configure(budget="1k")
    fleet.until("spender", "blocked")

    assert "budget of 1.0k tokens" in fleet.task("spender")["question"]
    assert "needs a new budget" in fleet.cli("answer", "spender", "yes", code=1).stderr
    fleet.cli("answer", "spender", "50k")
    wait_for(lambda: len(fleet.runs()) == 2, "it to go on")
    assert fleet.text("spender").startswith("---\nbudget: 50k\n")


@pytest.mark.slow
def test_a_spending_cap_in_the_agents_args_does_not_cause_endless_restarts(fleet):
    fleet.use_fake_claude(args=["--max-budget-usd", "0.008"])
    fleet.drop("capped", "play max-budget; exit 1", attempts=2)
    fleet.run(code=3)

    assert fleet.runs() == ["capped"] * 2 and "Reached maximum budget" in fleet.text("capped")


@pytest.mark.slow
def test_spending_counts_today_even_if_the_task_was_cancelled_after_a_crash(fleet):
    fleet.use_fake_claude()
    fleet.drop("cut", "begin; reply 5000; await never")
    supervisor = fleet.start()
    wait_for(lambda: fleet.json("status")["today"]["tokens"])
    supervisor.kill()
    fleet.cli("cancel", "cut")
    fleet.configure(daily_budget="4k")
    fleet.drop("next", "begin; work")

    assert "today's budget" in fleet.run(code=3) and fleet.runs() == ["cut"]


def test_prices_make_a_dollar_budget_work_before_any_cost_is_reported(fleet):
    fleet.use_fake_claude()
    fleet.configure(prices={"m": {"input": 100, "output": 500}})
    fleet.drop("greedy", f"begin; {SPEND}", budget="$0.50")
    fleet.run(code=3)

    task = fleet.task("greedy")
    assert task["cost_usd"] == round(task["tokens"] / 10_000, 8) >= 0.5
    assert "--max-budget-usd 0.500000" in fleet.args("greedy")


@pytest.mark.slow
def test_an_unpriced_run_has_no_cost_and_a_dollar_budget_warns_about_it(fleet):
    fleet.use_fake_claude()
    fleet.drop("unpriced", "begin; reply 1000; mdfleet done ok", budget="$1")
    output = fleet.run()

    assert (fleet.task("unpriced")["tokens"], fleet.task("unpriced")["cost_usd"]) == (1000, None)
    assert '[prices."m"]' in output


def test_a_resumed_conversation_is_not_counted_twice(fleet):
    fleet.use_fake_claude()
    fleet.drop("twice", "if [ $RUN = 1 ]; then play ok; else play resume; mdfleet done ok; fi")
    fleet.run()

    assert fleet.task("twice")["tokens"] == 3840 + 2560
    assert fleet.task("twice")["cost_usd"] == 0.02595


@pytest.mark.slow
def test_the_daily_budget_stops_runs_and_holds_across_restarts_and_deleted_caches(fleet):
    fleet.use_fake_claude()
    fleet.configure(daily_budget="6k", max_concurrent=1)
    fleet.drop("first", "begin; work", priority=0)
    fleet.drop("second", f"begin; if [ $RUN = 1 ]; then {SPEND}; fi; work", priority=1)
    fleet.drop("third", "begin; work")
    assert "today's budget of 6.0k tokens is spent" in fleet.run(code=3)

    shutil.rmtree(fleet.queue / ".mdfleet")
    fleet.start().says("today's budget")
    assert fleet.runs() == ["first", "second"]
    assert fleet.task("second")["failures"] == 0

    fleet.cli("config", "set", "daily_budget=900k")
    wait_for(lambda: fleet.landed() == ["first", "second", "third"] or fleet.landed() == ["first", "third", "second"])


@pytest.mark.slow
def test_yesterdays_spending_does_not_count_today(fleet):
    fleet.use_fake_claude()
    fleet.drop("yesterday", "begin; work 1")
    fleet.run()
    path = fleet.queue / "notes/yesterday/record.json"
    record = json.loads(path.read_text())
    record["runs"][0]["started"] -= 2 * 86400
    # The high cost is set after the run, because otherwise today's run would be estimated at that price.
    record["runs"][0]["usage"]["cost_usd"] = 9
    path.write_text(json.dumps(record))

    fleet.configure(daily_budget="$5")
    fleet.drop("today", "begin; work 1")
    fleet.run()
    assert fleet.json("status")["today"] == {"tokens": 1000, "cost_usd": 1.0}


@pytest.mark.slow
def test_near_the_end_of_its_context_a_run_writes_notes_and_a_fresh_one_takes_over(fleet):
    fleet.use_fake_claude()
    fleet.configure(handover="50%", attempts=1)
    fleet.drop(
        "long",
        """
        begin
        case $RUN in
        1) reply 1000; echo half > half.txt; reply 600000; await never;;
        2) reply 600100; echo "Only the tests are left" > "$MDFLEET_RUN/PLAN.md"; finish;;
        3) work;;
        esac
        """,
    )
    fleet.run()

    assert "--resume talk-1" in fleet.args("long", 2) and "nearly full" in fleet.prompt("long", 2)
    assert "--resume" not in fleet.args("long", 3)
    assert "PLAN.md so far\n\nOnly the tests are left" in fleet.prompt("long", 3)
    assert (fleet.repo / "half.txt").exists()


def test_a_full_context_costs_no_attempt_and_a_task_that_never_fits_is_blocked(fleet):
    fleet.use_fake_claude()
    fleet.configure(attempts=1, handover="off")
    fleet.drop("grown", "if [ $RUN = 1 ]; then play overflow-no-compact; exit 1; fi; begin; work")
    fleet.drop("huge", "play overflow; exit 1")
    fleet.run(code=3)

    assert fleet.landed() == ["grown"] and "--resume" not in fleet.args("grown", 2)
    assert fleet.runs().count("huge") == 2 and "does not fit" in fleet.task("huge")["question"]
