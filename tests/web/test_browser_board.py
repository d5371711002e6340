"""The board, the header, usage and the recurring tasks, in Chromium at a phone's size."""

import re
import time
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from mdfleet.config.layout import Layout
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from mdfleet.store.task_log import LiveRun
from support.browser import Dashboard
from support.fleet import replace, wait_for
from support.real import steps
from support.records import set_record
from support.suspension import suspended

pytestmark = pytest.mark.slow
IN_NEPAL = {"timezone_id": "Asia/Kathmandu", "locale": "en-GB"}


def clock_in_nepal(timestamp):
    moment = datetime.fromtimestamp(timestamp, timezone(timedelta(hours=5, minutes=45)))
    return f"{moment.hour}:{moment.minute:02}"


def test_the_header_follows_the_fleet_and_a_silent_agent_stands_out(fleet, dashboard, browser):
    fleet.drop("a-busy", "touch a; await go", paths=["a"])
    fleet.drop("b-silent", "touch b; await go", paths=["b"])
    fleet.drop("c-locked", paths=["b"])
    with dashboard.page(browser) as page:
        header = page.locator(".pulse:visible")
        expect(header).to_have_text("Stopped")
        fleet.start()
        expect(header).to_have_text("Running")
        expect(page.locator("#row-c-locked")).to_contain_text(re.compile("Held.*b-silent"))

        def falls_silent():
            """The supervisor may save its own figures over these, so they are written until the page has them."""
            layout = Layout(fleet.queue)
            live = LiveRun.load(layout, "b-silent")
            if live:
                LiveRun(live.run, time.time() - 400, "Bash: make seed").save(layout, "b-silent")
            page.reload()
            text = page.locator("main").inner_text()
            return re.search(r"(?s)1 agent may be stuck: b-silent.*Silent for 6 min Bash: make seed.*Task a-busy", text)

        wait_for(falls_silent)

        page.get_by_role("button", name="Pause the fleet").tap()
        expect(header).to_have_text("Paused")
        expect(page.locator(".need")).not_to_contain_text("mdfleet")
        dashboard.post("/api/stop")
        expect(header).to_have_text("Stopping")
        page.context.set_offline(True)
        expect(header).to_have_text("Not updating")
        page.context.set_offline(False)
        fleet.open("go")
        expect(header).to_have_text("Stopped, and paused")


def test_a_spent_budget_and_a_tripped_breaker_are_in_the_header(fleet, dashboard, browser):
    fleet.use_fake_claude()
    fleet.configure(daily_budget="$1")
    fleet.drop("dear", "begin; work 1.05")
    fleet.start()
    with dashboard.page(browser, **IN_NEPAL) as page:
        header = page.locator(".pulse:visible")
        expect(header).to_have_text("Out of budget")
        expect(page.locator("#stats")).to_contain_text("$1.05Spent today, of $1.00")
        for number in range(4):
            fleet.drop(f"t{number}", "[ -e $OUT/mended ] || exit 7; touch $MDFLEET_TASK", agent="script")
        midnight = fleet.json("status")["condition"]["until"]
        expect(page.locator("#row-t0")).to_contain_text(re.compile(f"Held.*budget.*{clock_in_nepal(midnight)}"))

        fleet.configure(daily_budget="$100", max_concurrent=4)
        expect(header).to_have_text("Paused: runs keep failing")
        assert "paused: runs keep failing" in fleet.cli("status").stdout
        expect(page.locator(".need")).to_contain_text("then press Resume")
        (fleet.out / "mended").touch()
        page.locator(".need").get_by_role("button", name="Resume").tap()
        expect(header).to_have_text("Running")


def test_the_header_says_when_the_fleet_is_stuck_has_paused_itself_or_is_held_up(fleet, dashboard, browser):
    fleet.configure(min_free_disk="900000GB", agents={"absent": {"command": ["no-such-program"]}})
    fleet.drop("a", agent="absent")
    supervisor = fleet.start()
    with dashboard.page(browser) as page:
        header = page.locator(".pulse:visible")
        expect(header).to_have_text("Paused itself")
        fleet.configure(min_free_disk=0)
        expect(header).to_have_text("Held up")
        with suspended(fleet, supervisor):
            expect(header).to_have_text("Stuck")


def test_every_need_can_be_reached_and_dismissed(fleet, dashboard, browser):
    notices = Notices(lambda text: None, Layout(fleet.queue))
    for number in range(22):
        notices.set(("odd", str(number)), f"Trouble <i>{number}</i>")
    with dashboard.page(browser) as page:
        page.locator("#blocked").get_by_role("link", name="See all").tap()
        expect(page.locator(".need")).to_have_count(22)
        expect(page.locator(".need").last).to_contain_text(
            "</i>. If this stays once you have seen to it, press Dismiss"
        )
        page.get_by_role("button", name="Dismiss all").last.tap()
        expect(page.get_by_text("Nothing needs you.")).to_be_visible()


def test_usage_reaches_every_row_and_its_charts_have_their_figures_as_text(fleet, dashboard, browser):
    board = Board(Layout(fleet.queue))
    for number in range(1, 23):
        usage = Usage(input=10, cost_usd=number * 0.05, estimated=number == 22)
        set_record(board, f"t{number}", runs=(RunRecord("claude", None, time.time() - number, 0, usage),))
    set_record(board, "unpriced", runs=(RunRecord("codex", None, time.time(), 0, Usage(input=10)),))
    with dashboard.page(browser, "/usage") as page:
        expect(page.locator(".stats")).to_contain_text("about $12.65 or more")
        expect(page.locator("#chart-cost figcaption")).to_contain_text("about $12.65 or more")
        expect(page.locator("#chart-cost rect")).to_have_count(7)
        page.get_by_text("The figures of each day").tap()
        expect(page.locator("#by-day tbody tr:visible")).to_have_count(7)
        page.locator("#usage-by-task").get_by_role("link", name="See all").tap()
        expect(page.locator("#usage-by-task tbody tr")).to_have_count(23)
        expect(page.get_by_role("cell", name="$0.05", exact=True)).to_be_visible()
    assert dashboard.get("/api/daily?days=3").json == fleet.json("daily", "--days", "3")
    assert "1 to 366" in dashboard.get("/api/daily?days=0", status=400).json["error"]


def test_the_report_has_failures_first_and_undoes_with_a_button(fleet, dashboard, browser):
    fleet.drop("big", "seq 400 > big.txt")
    fleet.drop("bad", "exit 1", attempts=1)
    fleet.run(code=3)
    with dashboard.page(browser, "/report", **IN_NEPAL) as page:
        expect(page.locator("h2")).to_contain_text(["Needs you", "Failed", "Read first"])
        [landed] = fleet.json("report")["landed"]
        expect(page.locator("li", has_text="Task big").locator("time")).to_contain_text(clock_in_nepal(landed["time"]))
        page.get_by_role("link", name="Undo Task big").tap()
        page.get_by_role("button", name="Undo it").tap()
        page.wait_for_url("**/tasks/undo-big-*")
        fleet.run(code=3)
        page.goto("/report")
        expect(page.locator("main")).to_contain_text("1 landed; 1 undone")
        page.goto("/usage")
        expect(page.locator("#landed")).to_have_text("1Landed")


def test_recurring_tasks_show_their_next_time_last_task_skips_and_errors(fleet, dashboard, browser):
    folder = fleet.queue / "recurring"
    folder.mkdir(exist_ok=True)
    replace(folder / "nightly.md", "---\nevery: weekdays 02:00\n---\n# Nightly <b>\n")
    replace(folder / "typo.md", "---\nevery: wekdays 02:00\n---\n# Typo\n")
    replace(folder / "often.md", "---\nevery: 1s\n---\n# Often\nRUN: await go\n")
    replace(folder / "quiet.md", "---\nevery: 1s\nwhen: exit 1\n---\n# Quiet\n")
    fleet.start()
    with dashboard.page(browser, **IN_NEPAL) as page:
        page.get_by_role("link", name="Recurring").tap()
        listed = {task["name"]: task for task in fleet.json("recurring")}
        expect(page.locator("#recurring-nightly h3")).to_have_text("Nightly <b>")
        expect(page.locator("#recurring-nightly time")).to_contain_text(clock_in_nepal(listed["nightly"]["next"]))
        expect(page.locator(".recurring").first).to_contain_text(re.compile("Error.*wekdays", re.S))
        expect(page.locator("#recurring-quiet")).to_contain_text("Skipped")
        page.locator("#recurring-often").get_by_role("link").tap()
        expect(page.locator("h1")).to_contain_text("Often")


def test_the_real_claude_codes_cost_and_usage_limit_are_shown(bare, model, browser):
    fleet = bare.make_repo().init()
    accounts = [{"name": "plan", "env": {"CLAUDE_CODE_OAUTH_TOKEN": "limited-after-2"}}]
    fleet.configure(agent="claude", agents={"claude": model.claude(accounts=accounts)})
    fleet.drop("short", text=steps("echo made > made.txt && mdfleet done ok"))
    fleet.drop("long", text=steps("touch a", "touch b", "touch c"), depends_on=["short"])
    fleet.start()
    with Dashboard(fleet) as dashboard, dashboard.page(browser, **IN_NEPAL) as page:
        expect(page.locator(".pulse:visible")).to_have_text("Waiting for accounts")
        [resting] = fleet.json("status")["resting"]
        held = re.compile(rf"Held claude/plan rests until .*{clock_in_nepal(resting['until'])} \(usage limit\)")
        expect(page.locator("#held #row-long")).to_contain_text(held)
        expect(page.locator("#doing")).to_contain_text("No agent is at work.")

        wait_for(lambda: sum(day["limit_seconds"] for day in fleet.json("daily")["days"]) >= 1)
        page.goto("/usage")
        cost = fleet.json("usage")["total"]["cost_usd"]
        assert cost >= 0.01
        expect(page.locator("#chart-cost figcaption")).to_contain_text(f"${cost:.2f}")
        expect(page.locator("#chart-landings b")).to_have_text("1")
        expect(page.locator("#chart-limits b")).not_to_have_text("0s")
