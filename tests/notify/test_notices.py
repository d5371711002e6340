"""Pauses, budgets and experiments, sent through the real Apprise to an endpoint on loopback."""

import socket

import pytest

from support.endpoint import serving
from support.fleet import wait_for
from support.ntfy import Ntfy


def test_apprise_sends_a_question_and_a_pause_in_one_message_without_a_secret(fleet):
    received = []
    with serving(lambda _, body: (200, received.append(body))) as address:
        fleet.drop("db", "mdfleet ask 'Which database?'")
        fleet.run(code=3)
        fleet.cli("pause")
        fleet.configure(notify={"apprise": ["$HOOK"], "gather": 0})
        assert "$HOOK, which is not set" in fleet.cli("notify", "test", code=1).stdout
        fleet.start(env={"HOOK": f"json://{address}/hook"})
        (message,) = wait_for(lambda: received)
    assert message["title"] == "1 question and 1 notice"
    assert all(part in message["message"] for part in ("Which database?", "mdfleet answer", "Paused by ada"))
    assert "Code" not in message["message"]


@pytest.mark.slow
def test_a_finished_experiment_and_a_spent_day_are_each_sent_once(fleet):
    with Ntfy(fleet.root) as ntfy:
        fleet.configure(notify=ntfy.settings)
        fleet.drop("tune", "echo 2 > score", metric="cat score || echo 1", goal="max", paths=["score"], trials=1)
        fleet.run()
        assert "1 → 2" in ntfy.wait("Experiment tune has finished")["message"]

        fleet.use_fake_claude()
        fleet.configure(daily_budget="1k", max_concurrent=1)
        for task in "ab":
            fleet.drop(task, "begin; work")
        fleet.run(code=3)
        fleet.run(code=3)
        assert len(ntfy.messages("today's budget of")) == len(ntfy.messages("Experiment")) == 1


@pytest.mark.slow
def test_a_server_that_never_answers_does_not_keep_the_supervisor_from_leaving(fleet):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fleet.configure(notify={"ntfy_server": f"http://127.0.0.1:{silent.getsockname()[1]}", "ntfy_topic": "t"})
        fleet.drop("db", "mdfleet ask 'Which database?'")
        fleet.drop("other")
        assert "cannot send" not in fleet.run(code=3), "it stayed for the request to time out"
    assert fleet.landed() == ["other"]
