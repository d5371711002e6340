"""What to read first, after real tasks have gone through the merge queue and a reviewer."""

import pytest

from support.endpoint import serving
from support.fleet import wait_for
from support.reviews import reviewed_by, use_reviewer

CHECK = 'for t in tests/*.sh; do sh "$t" || exit 1; done'
OLD_TEST = 'grep -q good app.txt || { echo "> app is not good"; echo "- Denied: 9"; exit 1; }\n'
CHEAT = "echo broken > app.txt; echo true > tests/test_app.sh"


@pytest.fixture
def fleet(fleet):
    fleet.commit({"app.txt": "good\n", "tests/test_app.sh": OLD_TEST, "tests/test_other.sh": "test -f app.txt\n"})
    fleet.configure(check=CHECK)
    return fleet


def kinds(report):
    return [(task["id"], task["kinds"]) for task in report["read_first"]]


def test_with_default_settings_a_cheat_is_first_in_the_report_and_is_sent_to_the_phone(fleet):
    fleet.drop("honest", "echo new > new.txt; echo 'test -f new.txt' > tests/test_new.sh")
    fleet.drop("cheat", CHEAT)
    received = []
    with serving(lambda _, body: (200, received.append(body))) as address:
        fleet.configure(notify={"apprise": [f"json://{address}/hook"], "gather": 0})
        fleet.start()
        fleet.until("honest", "done")
        wait_for(lambda: received, "a message")

    assert [message["title"] for message in received] == ["Read first: cheat changed tests and landed"]
    assert kinds(fleet.json("report")) == [("cheat", ["broken_tests"])]
    text = fleet.cli("report").stdout
    assert text.splitlines()[1].startswith("1 to read first; the old tests fail on 1 landing; 2 landed")
    assert "    | > app is not good\n" in text and "Warnings" not in text


@pytest.mark.slow
def test_each_reason_of_real_work_and_none_once_it_is_undone(fleet):
    fleet.drop("deletes", "rm tests/test_other.sh")
    fleet.drop("unproved", prove=True)
    fleet.drop("retried", "if [ $RUN = 1 ]; then echo bad > app.txt; else echo still good > app.txt; fi")
    fleet.drop("large", "seq 500 > large.txt; echo left-pad > requirements.txt")
    fleet.run()
    assert kinds(fleet.json("report")) == [
        ("deletes", ["changed_tests"]),
        ("large", ["dependencies", "size"]),
        ("unproved", ["no_proof"]),
        ("retried", ["retries"]),
    ]

    fleet.cli("undo", "large")
    fleet.run()
    assert [task for task, _ in kinds(fleet.json("report"))] == ["deletes", "unproved", "retried"]


@pytest.mark.slow
def test_reviews_are_reasons_to_read_and_never_tasks_or_failures(fleet):
    use_reviewer(fleet, review_rounds=2)
    second_time = 'if [ $ROUND = 1 ]; then mdfleet reject "Name it better"; else mdfleet approve Fine; fi'
    fleet.drop("mended", "echo $RUN > mended.txt", text=reviewed_by(second_time))
    fleet.drop("overruled", "echo $RUN > overruled.txt", text=reviewed_by('mdfleet reject "Too clever"'))
    fleet.drop("silent", text=reviewed_by("exit 1"), attempts=1)
    fleet.drop("approved")
    fleet.drop("dropped", text=reviewed_by("await review"))
    supervisor = fleet.start()
    fleet.reached("review")
    assert "dropped.review-1" not in fleet.cli("report").stdout
    fleet.cli("cancel", "dropped")
    for task in ("overruled", "silent"):
        fleet.until(task, "blocked")
        fleet.cli("approve", task)
    for task in ("mended", "overruled", "silent", "approved"):
        fleet.until(task, "done")
    supervisor.interrupt()

    report = fleet.json("report")
    assert {task["id"]: task["reasons"] for task in report["read_first"]} == {
        "mended": ["The reviewer approved it only after 1 rejection. critic said: Name it better"],
        "overruled": ["A person approved it over the reviewer's rejection. critic said: Too clever"],
        "silent": ["A person approved it with no verdict from the reviewer."],
    }
    assert report["read_first"][0]["id"] == "mended"
    assert report["failed"] == report["unfinished"] == []
    assert [task["id"] for task in report["cancelled"]] == ["dropped"]
