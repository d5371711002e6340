"""Make docs/dashboard.png from a real dashboard with made-up tasks: python benchmarks/dashboard_picture.py"""

import base64
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from mdfleet.config.layout import Layout
from mdfleet.model.record import Landing
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.store.task_log import LiveRun
from support.browser import PHONE, Dashboard, chromium
from support.fleet import FAKE_CLAUDE, FleetDriver, wait_for
from support.records import set_record

# For each of the last days, the latest first: its landings, and its hours lost to limits.
PAST = [(9, 1.5), (12, 0), (4, 3.2), (0, 0), (7, 0.4), (10, 2)]
AT_WORK = {
    "login": ("Fix the login redirect", "pytest -q tests/auth"),
    "orders": ("List a customer's orders", "ruff check src/api"),
    "seed": ("Migrate the orders table", "make seed"),
}
PAGE = """<body style="margin: 0; padding: 28px; display: flex; gap: 28px; background: #e6e6ee">
<style>img {{ height: 700px; border-radius: 14px; box-shadow: 0 6px 24px #0003 }}</style>{}"""


def add_past(fleet: FleetDriver) -> None:
    board = Board(Layout(fleet.queue))
    for days_ago, (landings, hours_lost) in enumerate(PAST, start=1):
        for number in range(landings):
            run = RunRecord("claude", "opus", time.time() - days_ago * 86400 + number, 0, Usage(400_000, cost_usd=0.83))
            runs = (run,)
            if hours_lost and not number:
                runs = (replace(run, started=run.started - hours_lost * 3600, fault="usage limit"), run)
            task = f"past-{days_ago}-{number}"
            set_record(board, task, runs=runs, landing=Landing(commit="c0ffee"))
            with board.locked():
                board.note(task, Verb.UPDATED, "ada", "made up")


def start(fleet: FleetDriver) -> None:
    fleet.use_fake_claude()
    fleet.configure(
        daily_budget="$20",
        check="git diff --check",
        max_concurrent=4,
        agents={"sonnet": FAKE_CLAUDE | {"type": "claude"}},
    )
    fleet.drop("tax", "begin; reply 410000; work 0.84", title="Add 8% sales tax")
    fleet.drop("badge", "begin; reply 190000; work 0.39", title="Show a badge on the cart")
    asks = 'begin; mdfleet ask "From what total is shipping free?" --option \\$50 --option \\$75; finish'
    fleet.drop("shipping", asks, title="Free shipping")
    limits = 'begin; reply 260000; seq 38 > limits.py; mdfleet done "Each key gets 60 requests a minute."; finish 0.53'
    fleet.drop("limit", limits, title="Rate-limit the public API", land="review")
    fleet.drop("banner", title="Announce free shipping", depends_on=["shipping"])
    fleet.drop("email", "begin; reply 90000; limited 7200", title="Send an order email", agent="sonnet")
    fleet.run(code=3)
    for number, (task, (title, command)) in enumerate(AT_WORK.items(), start=2):
        call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}
        event = json.dumps({"type": "assistant", "message": {"id": "call", "content": [call]}})
        fleet.drop(task, f"begin; reply {number * 140_000}; echo '{event}'; await {task}", title=title)
    fleet.start()
    for task in AT_WORK:
        wait_for(lambda task=task: fleet.task(task)["status"].startswith("Bash"))


def silence(fleet: FleetDriver, task: str) -> None:
    layout = Layout(fleet.queue)
    live = LiveRun.load(layout, task)
    replace(live, run=replace(live.run, started=time.time() - 1260), active=time.time() - 400).save(layout, task)


def take_picture(fleet: FleetDriver) -> None:
    desktop = {"viewport": {"width": 1180, "height": 800}}
    images = ""
    with Dashboard(fleet) as dashboard, chromium() as browser:
        silence(fleet, "seed")
        for path, device, scheme in [("/", desktop, "light"), ("/usage", PHONE, "dark")]:
            with dashboard.page(browser, path, device, color_scheme=scheme, device_scale_factor=2) as page:
                images += f'<img src="data:image/png;base64,{base64.b64encode(page.screenshot()).decode()}">'
        page = browser.new_page(viewport={"width": 1440, "height": 756})
        page.set_content(PAGE.format(images))
        page.screenshot(path=Path(__file__).parents[1] / "docs/dashboard.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fleet = FleetDriver(Path(folder), "shop").make_repo().init()
        os.environ["MDFLEET_HOME"] = str(fleet.home)
        try:
            add_past(fleet)
            start(fleet)
            take_picture(fleet)
        finally:
            for supervisor in fleet.supervisors:
                supervisor.interrupt()


if __name__ == "__main__":
    main()
