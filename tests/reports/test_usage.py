"""`mdfleet usage`, over records that the tests write and one that a real run leaves."""

import itertools
import json
import sys
import time
from datetime import datetime

import pytest

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model import record_format
from mdfleet.model.record import Claim, Landing, Record
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.reports.usage import parse_since
from mdfleet.store.task_log import LiveRun
from support.browser import Dashboard
from support.fleet import MDFLEET


def at(text):
    return datetime.fromisoformat(text).timestamp()


def run(cost=None, tokens=1000, agent="claude", model="opus", started="2025-03-01 12:00", seconds=60, **keys):
    usage = Usage(input=tokens, cost_usd=cost, estimated=keys.pop("estimated", False))
    return RunRecord(agent, model, at(started), seconds, keys.pop("usage", usage), **keys)


def save_runs(fleet, task, *runs, landed=False):
    record = Record(state=State.DONE, runs=runs, landing=Landing(commit="c0ffee")) if landed else Record(runs=runs)
    (fleet.queue / "notes" / task).mkdir(parents=True)
    (fleet.queue / "notes" / task / "record.json").write_text(record_format.dumps(record))


def rows(report, grouping, *keys):
    return [(row["name"], *(row[key] for key in keys)) for row in report["by"][grouping]]


def test_every_grouping_adds_up_and_failed_work_raises_the_cost_of_a_landed_task(fleet):
    parts = Usage(input=1, output=20, cache_read=300, cache_write=4000, cost_usd=2)
    first = run(1, account="work", lane="api")
    second = run(usage=parts, agent="codex", model="gpt", account="default", lane="api", started="2025-03-01 13:00")
    save_runs(fleet, "orders", first, second, landed=True)
    save_runs(fleet, "cancelled", run(4, account="work"))

    report = fleet.json("usage")

    total = report["total"]
    assert (total["runs"], total["cost_usd"], total["landed"], total["cost_per_landed_usd"]) == (3, 7, 1, 7)
    kinds = ("input", "output", "cache_read", "cache_write")
    assert (total["tokens"], [total[f"{kind}_tokens"] for kind in kinds]) == (6321, [2001, 20, 300, 4000])
    assert rows(report, "task", "cost_usd", "cost_per_landed_usd") == [("cancelled", 4, None), ("orders", 3, 3)]
    assert rows(report, "lane", "runs") == [(None, 1), ("api", 2)]
    assert rows(report, "account", "cost_usd", "landed") == [("claude/work", 5, 0), ("codex", 2, 1)]
    assert list(report["by"]) == ["task", "lane", "agent", "model", "account", "day"]
    for grouping in report["by"].values():
        assert [sum(row[key] for row in grouping) for key in ("runs", "cost_usd", "landed")] == [3, 7, 1]


def test_a_failed_first_try_stays_with_its_model_and_a_review_lands_nothing(fleet):
    minutes = itertools.count(10)

    def by(model, cost, outcome=None, **keys):
        return run(cost, model=model, outcome=outcome, started=f"2025-03-01 12:{next(minutes)}", **keys)

    save_runs(fleet, "asked-first", by("small", 1, "open"), by("small", 2, "landed"), landed=True)
    save_runs(fleet, "escalated", by("small", 1, "failed"), by("big", 8, "landed"), landed=True)
    save_runs(fleet, "reviewed", by("small", 1, "landed"), by("big", 5, is_review=True), landed=True)
    save_runs(fleet, "given-up", by("small", 1, "failed"), by("small", 2, "failed"))
    save_runs(fleet, "under-way", by("small", 2, "open"))
    save_runs(fleet, "begun-before-the-upgrade", by("old", 1), by("old", 2, "landed"), landed=True)

    report = fleet.json("usage")

    keys = ("cost_usd", "landed", "cost_per_landed_usd", "first_tries", "first_try_share", "review_cost_usd")
    assert rows(report, "model", *keys) == [
        ("big", 13, 1, 8, 0, None, 5),
        ("small", 10, 2, 5, 4, 0.5, None),
        ("old", 3, 1, 3, 0, None, None),
    ]
    assert [report["total"][key] for key in keys] == [26, 4, 6.5, 4, 0.5, 5]
    table = [" ".join(line.split()) for line in fleet.cli("usage", "--by", "model").stdout.splitlines()]
    assert "big 2 (1 review) 2.0k $13.00 1 $8.00 -" in table
    assert "small 7 7.0k $10.00 2 $5.00 50% of 4" in table
    with Dashboard(fleet) as dashboard:
        page = dashboard.get("/usage").text
    assert "<td>small</td><td>$5.00</td>" in page and "50% of 4" in page and "1 review" in page


def test_a_task_that_a_person_finished_after_an_agent_counts_as_landed(fleet):
    record = Record(state=State.DONE, runs=(run(2),), claim=Claim(person="ada"), landing=Landing(commit="c0ffee"))
    (fleet.queue / "notes/a").mkdir(parents=True)
    (fleet.queue / "notes/a/record.json").write_text(record_format.dumps(record))

    assert fleet.json("usage")["total"]["landed"] == 1


def test_what_ends_a_first_try(fleet):
    fleet.commit({"shared": "old\n"})
    fleet.configure(shared=["shared"], attempts=2)
    fleet.drop("conflict", "echo ours > shared\n[ $RUN = 2 ] || await conflict")
    fleet.drop("question", "touch question; [ $RUN = 2 ] || mdfleet ask Well?")
    fleet.drop("check", "echo $RUN > check", check="grep 2 check")
    fleet.drop("feedback", "echo $RUN > feedback", land="review")
    fleet.drop("cancelled", "exit 1", attempts=1)
    supervisor = fleet.start()
    fleet.reached("conflict")
    fleet.commit({"shared": "theirs\n"})
    fleet.open("conflict")
    for task in ("question", "feedback"):
        fleet.until(task, "blocked")
        fleet.cli("answer", task, "Do it again.")
    fleet.until("cancelled", "blocked")
    fleet.cli("cancel", "cancelled")
    for task in ("conflict", "question", "check"):
        fleet.until(task, "done")
    supervisor.interrupt()

    assert fleet.task("conflict")["runs"] == 2
    shares = dict(rows(fleet.json("usage"), "task", "first_try_share"))
    assert shares == {"conflict": 1, "question": 1, "check": 0, "feedback": 0, "cancelled": 0}


def test_a_run_counts_on_the_day_that_it_ended(fleet):
    night = run(2, started="2025-03-01 23:50", seconds=1200)
    save_runs(fleet, "long", run(1), night, landed=True)

    days = fleet.json("usage", "--by", "day")
    assert rows(days, "day", "cost_usd", "landed") == [("2025-03-01", 1, 0), ("2025-03-02", 2, 1)]
    assert list(days["by"]) == ["day"]
    assert fleet.json("usage", "--since", "2025-03-02")["total"]["cost_usd"] == 2
    assert fleet.cli("usage", "--since", "12h").stdout.startswith("No runs since")


def test_an_unknown_cost_is_not_zero_and_prices_fill_it_in_afterwards(fleet):
    save_runs(fleet, "priced", run(3), landed=True)
    save_runs(fleet, "unpriced", run(tokens=2_000_000, agent="codex", model="gpt"))
    save_runs(fleet, "refused-at-once", run(tokens=0))

    report, text = fleet.json("usage"), fleet.cli("usage").stdout
    assert rows(report, "model", "cost_usd", "unpriced_runs") == [("opus", 3, 0), ("gpt", None, 1)]
    assert (report["total"]["unpriced_runs"], report["needs_prices"]) == (1, ["gpt"])
    assert "at least $3.00" in text and '[prices."gpt"]' in text and "$0.00" not in text

    fleet.configure(prices={"gpt": {"input": 1, "output": 8}})
    total, text = fleet.json("usage")["total"], fleet.cli("usage").stdout
    assert (total["cost_usd"], total["cost_is_estimate"], total["unpriced_runs"]) == (5, True, 0)
    assert "~$5.00" in text and "at least" not in text


def test_the_overview_shows_the_ten_costliest_tasks_and_asking_shows_all(fleet):
    for number in range(1, 13):
        save_runs(fleet, f"task-{number:02}", run(number))

    overview = fleet.cli("usage").stdout
    assert "task-03" in overview and "task-02" not in overview and "and 2 more" in overview
    assert "task-01" in fleet.cli("usage", "--by", "task").stdout
    assert len(fleet.json("usage")["by"]["task"]) == 12


def test_a_run_under_way_counts_even_with_broken_settings_and_json_imports_neither_rich_nor_landing(fleet):
    save_runs(fleet, "busy")
    layout = Layout(fleet.queue)
    layout.record("busy").write_text(record_format.dumps(Record(state=State.DOING, phase=Phase.RUNNING)))
    layout.state_dir.mkdir(parents=True, exist_ok=True)
    LiveRun(run(0.5), time.time()).save(layout, "busy")
    (layout.last_good / "mdfleet.toml").unlink(missing_ok=True)
    layout.settings.write_text("agent = ")

    done = fleet.call(sys.executable, "-X", "importtime", MDFLEET, "usage", "--json")

    assert json.loads(done.stdout)["total"]["cost_usd"] == 0.5
    assert " rich" not in done.stderr
    assert "mdfleet.landing" not in done.stderr


def test_it_works_inside_a_run_and_a_plain_command_is_of_unknown_cost(fleet):
    fleet.drop("one", 'mdfleet usage --json > "$OUT/usage.json"; echo hi > one.txt')
    fleet.run()

    assert json.loads((fleet.out / "usage.json").read_text())["total"]["landed"] == 0
    report = fleet.json("usage")
    assert rows(report, "agent", "runs", "tokens", "cost_usd", "landed") == [("script", 1, None, None, 1)]
    assert report["needs_prices"] == []  # prices cannot help where there are no tokens
    assert "--since" in fleet.cli("usage", "--since", "soon", code=2).stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("12h", "2025-06-09 19:00"),
        ("2d", "2025-06-08 07:00"),
        ("today", "2025-06-10 00:00"),
        ("yesterday", "2025-06-09 00:00"),
        ("23:00", "2025-06-09 23:00"),
        ("06:00", "2025-06-10 06:00"),
        ("2025-01-31", "2025-01-31 00:00"),
    ],
)
def test_since_looks_back(typed, meant):
    assert parse_since(typed, at("2025-06-10 07:00")) == at(meant)


@pytest.mark.parametrize("typed", ["7", "", "last week"])
def test_since_refuses_to_guess(typed):
    with pytest.raises(BadInput, match="12h"):
        parse_since(typed, time.time())
