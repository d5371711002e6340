"""`mdfleet send ID --now` interrupts a running agent, and resumes it with the message."""

import pytest

from support.fleet import wait_for
from support.suspension import suspended


def talked(fleet, task):
    wait_for(lambda: "talk-" in (fleet.queue / "notes" / task / "record.json").read_text(), "a conversation")


def test_the_agent_goes_on_in_its_conversation_with_its_edits_its_slot_and_its_only_attempt(fleet):
    fleet.use_fake_claude()
    fleet.configure(attempts=1, max_concurrent=1)
    fleet.drop("a", "begin; if [ $RUN = 1 ]; then reply 500; touch kept.txt; await busy; fi; work")
    supervisor = fleet.start("--until-idle")
    fleet.reached("busy")
    talked(fleet, "a")
    fleet.drop("urgent", "begin; work", priority=0)

    assert fleet.json("send", "a", "Use tabs", "--now")["sent_as"] == "steering"
    assert supervisor.process.wait(60) == 0
    assert fleet.runs() == ["a", "a", "urgent"]
    assert "--resume talk-1" in fleet.args("a", 2)
    assert fleet.prompt("a", 2).startswith("You were interrupted") and "Use tabs" in fleet.prompt("a", 2)
    assert (fleet.repo / "kept.txt").exists()
    assert "1,500 tokens" in fleet.text("a") and fleet.task("a")["failures"] == 0


@pytest.mark.slow
def test_a_plain_command_is_started_again_and_gets_two_quick_messages(fleet):
    fleet.configure(attempts=1)
    fleet.drop("a", 'echo $RUN >> a.txt; grep -q ^Second "$OUT/prompts/a.$RUN" || await busy')
    supervisor = fleet.start("--until-idle")
    fleet.reached("busy")
    fleet.cli("send", "a", "First", "--now")
    fleet.cli("send", "a", "Second", "--now")
    assert supervisor.process.wait(60) == 0
    assert "First" in fleet.prompt("a", len(fleet.runs()))
    assert (fleet.repo / "a.txt").read_text().startswith("1\n")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["mdfleet done Early", "mdfleet ask Which"])
def test_a_message_wins_a_race_with_the_end_of_the_run(fleet, ending):
    fleet.use_fake_claude()
    fleet.drop("a", f"begin; if [ $RUN = 1 ]; then reply 1; {ending}; await ended; fi; work")
    supervisor = fleet.start("--until-idle")
    fleet.reached("ended")
    fleet.cli("send", "a", "Use tabs", "--now")
    assert supervisor.process.wait(60) == 0
    assert "Use tabs" in fleet.prompt("a", 2) and fleet.landed() == ["a"]
    assert ("Early" in fleet.git("log", "-1")) == ("done" in ending)


@pytest.mark.slow
def test_a_message_outlives_a_supervisor_that_is_killed_before_it_interrupts(fleet):
    fleet.use_fake_claude()
    fleet.drop("a", "begin; if [ $RUN = 1 ]; then reply 1; await busy; fi; work")
    supervisor = fleet.start()
    fleet.reached("busy")
    talked(fleet, "a")
    with suspended(fleet, supervisor):
        sent = fleet.json("send", "a", "Use tabs", "--now")
        supervisor.kill()
    assert "No supervisor" in fleet.json("send", "a", "And spaces", "--now")["effect"]
    fleet.run()
    assert sent["sent_as"] == "steering" and fleet.runs() == ["a", "a"]
    assert "Use tabs" in fleet.prompt("a", 2) and "And spaces" in fleet.prompt("a", 2)


@pytest.mark.slow
def test_where_no_agent_can_be_interrupted_the_user_is_told_what_happens_instead(fleet):
    def say_now(code=0, to="a"):
        done = fleet.cli("send", to, "Use tabs", "--now", code=code)
        return done.stdout + done.stderr

    fleet.lane("db", "db/**")
    fleet.configure(check='touch "$OUT/check.reached"; until [ -e "$OUT/check.open" ]; do sleep 0.03; done')
    fleet.drop("a", "touch a.txt; [ $RUN != 1 ] || { await busy; mdfleet ask Which; }")
    assert "db is a lane" in say_now(code=1, to="db")
    assert "gets the message when it starts" in say_now()
    supervisor = fleet.start()
    fleet.reached("busy")
    fleet.cli("pause")
    assert "No new run may start, so it is not interrupted" in say_now()
    fleet.cli("resume")
    fleet.open("busy")
    fleet.until("a", "blocked")
    assert "It is blocked, and stays so" in say_now()
    fleet.cli("answer", "a", "That")
    fleet.reached("check")
    assert "It is in the merge queue" in say_now()
    fleet.open("check")
    fleet.until("a", "done")
    supervisor.interrupt()
    assert fleet.runs() == ["a"] * 3
    assert "this is a follow-up" in say_now()
