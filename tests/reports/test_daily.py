"""`mdfleet daily`, and the one rule by which it, `usage` and the report count landings."""

import time
from datetime import date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from mdfleet import BadUsage, Fleet, words
from mdfleet.config.layout import Layout
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.model.values import Budget
from mdfleet.reports import daily
from mdfleet.store import limit_log
from mdfleet.store.board import Board
from mdfleet.store.limit_log import LimitLog, LimitWait
from mdfleet.store.view import View
from support import rich_queue
from support.fleet import wait_for
from support.records import set_record

HOUR = 3600


@pytest.fixture
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def run(started, fault=None, cost=None):
    usage = Usage(input=10, cost_usd=cost)
    return RunRecord("claude", None, datetime.fromisoformat(started).timestamp(), 0, usage, fault=fault)


def landings_on_each_face(fleet, since="1h"):
    report = fleet.json("report", "--since", since)
    usage = fleet.json("usage", "--since", since)
    counts = {report["spend"]["landed"], usage["total"]["landed"]}
    counts.add(sum(not commit["is_revert"] for commit in report["landed"]))
    return counts | {sum(row["landed"] for row in rows) for rows in usage["by"].values()}


def test_waits_are_split_at_midnight_and_overlaps_count_once_also_on_a_day_of_23_hours(fleet, in_berlin):
    board = Board(Layout(fleet.queue))
    runs_by_task = {
        "long": (run("2025-03-29 22:00", "usage limit", 0.25), run("2025-03-31 01:00", cost=2)),
        "within": (run("2025-03-29 23:00", "throttled", 0.5), run("2025-03-30 12:00")),
    }
    for task, runs in runs_by_task.items():
        fleet.drop(task)
        set_record(board, task, runs=runs)
    view = View(board)
    view.snapshot.now = datetime(2025, 4, 1, 9).timestamp()

    figures = daily.build(view, 5)

    assert figures["time_zone"] == "CET (UTC+01:00) and CEST (UTC+02:00)"
    assert [(day["date"], day["limit_seconds"] / HOUR, day["cost_usd"]) for day in figures["days"]] == [
        ("2025-03-28", 0, 0),
        ("2025-03-29", 2, 0.75),
        ("2025-03-30", 23, None),
        ("2025-03-31", 1, 2),
        ("2025-04-01", 0, 0),
    ]


@pytest.mark.slow
def test_a_follow_ups_commit_and_work_by_hand_are_landings_and_a_revert_is_none(fleet):
    fleet.drop("twice", "echo $RUN >> twice.txt")
    fleet.run()
    fleet.cli("send", "twice", "Also a second line")
    fleet.run()
    fleet.drop("by-hand")
    worktree = fleet.json("claim", "by-hand")["worktree"]
    fleet.call("touch", "mine.txt", cwd=worktree)
    fleet.cli("done", "--task", "by-hand", "Did it myself")
    revert = fleet.json("undo", "twice")["id"]
    fleet.run()
    fleet.file(revert).unlink()

    assert len(fleet.landed()) == 4
    assert landings_on_each_face(fleet) == {3}
    assert sum(day["landed"] for day in fleet.json("daily")["days"]) == 3
    text = fleet.cli("report").stdout
    assert "3 landed" in text and "\nReverts\n" in text


def test_the_landings_of_the_released_version_are_counted_alike(bare):
    rich_queue.restore(bare, Path(__file__).parents[1] / "data/format-1")
    commits = bare.json("report", "--since", "2020-01-01")["landed"]
    assert [commit["id"] for commit in commits if commit["is_revert"]] == ["undo-regretted-fm9r"]
    assert landings_on_each_face(bare, "2020-01-01") == {len(commits) - 1}

    view = View(Board(Layout(bare.queue)))
    view.snapshot.now = commits[-1]["time"]
    assert sum(day["landed"] for day in daily.build(view, 2)["days"]) == len(commits) - 1


def test_a_wait_for_an_account_at_its_reserve_is_logged_though_no_run_was_cut_short(fleet):
    fleet.use_fake_claude(reserve="10%")
    fleet.drop("first", "begin; window allowed 0.95 3600; work")
    fleet.drop("second", "begin; work", depends_on=["first"])
    fleet.start()
    layout = Layout(fleet.queue)
    wait_for(lambda: limit_log.read(layout))
    assert sum(day["limit_seconds"] for day in fleet.json("daily")["days"]) < HOUR / 2

    fleet.cli("resume")
    fleet.until("second", "done")
    [wait] = limit_log.read(layout)
    assert wait.start < wait.end < time.time()
    [row] = fleet.json("report")["limits"]["by"]
    assert (row["account"], row["cause"], row["waits"]) == ("claude", "reserve reached", 1)


def test_a_logged_wait_survives_a_crash_and_a_torn_line(tmp_path):
    layout = SimpleNamespace(private=tmp_path)
    (tmp_path / "limit-waits.jsonl").write_text('{"account": "cla')
    wait = LimitWait("claude", "paid overage", 10, 100)
    LimitLog(layout).update([wait], now=10)
    assert limit_log.read(layout) == [wait]


def test_an_empty_queue_has_every_day_and_a_bad_count_is_refused(fleet):
    lines = fleet.cli("daily", "--days", "2").stdout.splitlines()
    assert lines[1].split() == [str(date.today() - timedelta(days=1)), "0", "0", "$0.00", "0s"]
    assert lines[3].startswith("Days are in ")
    for days in (0, 367, "7", True):
        with pytest.raises(BadUsage, match="1 to 366"):
            Fleet(fleet.queue).daily(days)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.05,), "$0.05"),
        ((0,), "$0.00"),
        ((0.004, True), "under a cent"),
        ((0.004, False, True), "under a cent known"),
        ((1234.5, True), "about $1,234.50"),
        ((9.73, False, True), "at least $9.73"),
        ((9.73, True, True), "about $9.73 or more"),
    ],
)
def test_money_reads_as_people_write_it(arguments, text):
    assert words.money(*arguments) == text


def test_a_budget_is_shown_as_it_was_set():
    assert [str(Budget(dollars)) for dollars in (0.05, 0.005, 20)] == ["$0.05", "$0.005", "$20.00"]
