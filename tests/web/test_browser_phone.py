"""Every page and tab fits a phone: nothing is off screen or under the bottom bar, and a finger can hit each control."""

from pathlib import Path

import pytest

from support import rich_queue
from support.browser import Dashboard
from support.fleet import replace

pytestmark = pytest.mark.slow
PAGES = [
    "/",
    "/tasks",
    "/tasks?state=done",
    "/tasks?state=cancelled",
    "/add",
    "/recurring",
    "/lanes",
    "/usage",
    "/report?since=2020-01-01",
]
# Between them, these tasks have every tab and every kind of card.
TASKS = ["landed", "asks", "reviewed", "failed", "plans", "runs", "tune", "tune.trial-1", "race", "spec"]
FORMS = ["runs/edit", "tune/retry", "runs/cancel", "landed/undo"]
FIND_FAULTS = (Path(__file__).parent / "phone_faults.js").read_text()


def test_every_page_and_tab_fits(bare, browser):
    rich_queue.restore(bare, Path(__file__).parents[1] / "data/format-1")
    (bare.queue / "recurring").mkdir()
    replace(bare.queue / "recurring/long.md", f"---\nevery: 6h\nwhen: test -e {'long' * 30}\n---\n# {'long' * 30}\n")
    replace(bare.queue / "recurring/typo.md", "---\nevery: wekdays\n---\n# Typo\n")
    faults = []
    with Dashboard(bare) as dashboard, dashboard.page(browser) as page:
        to_visit = [*PAGES, *(f"/tasks/{task}" for task in [*TASKS, *FORMS]), "/tasks/race/comparison?agent=rival"]
        kinds_of_tab = set()
        for path in to_visit:  # The list grows as tabs are found.
            assert page.goto(path).ok, path
            faults += [f"{path}: {fault}" for fault in page.evaluate(FIND_FAULTS)]
            for link in page.locator(".tabs a:not(:first-child)").evaluate_all("links => links.map(a => a.pathname)"):
                kind = link.rpartition("/")[2]
                if link not in to_visit and (kind not in kinds_of_tab or "/reviewed/" in link):
                    kinds_of_tab.add(kind)
                    to_visit.append(link)
        in_navigation = page.locator(".top nav a").evaluate_all("links => links.map(a => a.pathname)")
    assert {path.partition("?")[0] for path in PAGES} >= set(in_navigation)
    assert kinds_of_tab >= {"log", "diff", "history", "experiment", "comparison"}
    assert not faults, "\n".join(faults)
