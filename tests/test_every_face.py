"""One run of the demo's fleet, in which a question is answered in each way that there is."""

import pytest

from mdfleet.demo import scaffold, shop_project
from support.browser import Dashboard, chromium, question
from support.fleet import AGENT, FleetDriver, wait_for
from support.ntfy import Ntfy


@pytest.fixture
def shop(tmp_path):
    fleet = FleetDriver(tmp_path, "demo/shop")
    fleet.repo.rmdir()
    scaffold.create_shop(fleet.repo.parent, None, ())
    fleet.configure(agents={"script": {"command": ["sh", str(AGENT)]}})
    yield fleet
    fleet.close()


@pytest.mark.slow
def test_questions_are_answered_by_file_command_browser_and_phone_and_the_report_tells_it(shop):
    colours = {"by-file": "Red", "by-command": "Green", "by-browser": "Blue"}
    for task in colours:
        ask = f'mdfleet ask "Which colour {task}?" --option Red --option Green --option Blue'
        keep = f"sed -n '/^## Answer/,$p' \"$MDFLEET_RUN/TASK.md\" | tail -n 1 > {task}.txt"
        shop.drop(task, f"if [ $RUN = 1 ]; then {ask}; else {keep}; fi", agent="script")

    with Ntfy(shop.root) as ntfy, Dashboard(shop) as dashboard, chromium() as browser, dashboard.page(browser) as page:
        shop.configure(notify=ntfy.settings)
        supervisor = shop.start()
        for task in [*colours, "shipping"]:
            shop.until(task, "blocked")
        assert {task["id"] for task in shop.json("report")["questions"]} == {*colours, "shipping"}

        question(page, "by-browser").get_by_role("button", name="Blue").tap()
        shop.type_answer("by-file", "Red")
        shop.cli("answer", "by-command", "Green")
        ntfy.tap(ntfy.wait("From what total is shipping free?"), shop_project.ANSWER)
        wait_for(lambda: len(list((shop.queue / "done").glob("*.md"))) == 11, "all to land", timeout=120)
        assert supervisor.interrupt() == 0

    assert {task: (shop.repo / f"{task}.txt").read_text().strip() for task in colours} == colours
    report = shop.json("report")
    answers = {entry["id"]: (entry["answer"], entry["by"]) for entry in report["answered"]}
    phone_answer, phone = answers.pop("shipping")
    assert phone_answer == shop_project.ANSWER and "ntfy" in phone
    assert answers == {
        "by-file": ("Red", "a person"),
        "by-command": ("Green", "ada"),
        "by-browser": ("Blue", "ada on the dashboard"),
    }
    assert [entry["id"] for entry in report["landed"]] == shop.landed()
    assert [entry["commit"] for entry in report["landed"]] == shop.git("rev-list", "--reverse", "HEAD").split()[1:]
    assert {entry["id"] for entry in report["failed"]} == {"sales-tax", "stock"}
    assert report["questions"] == report["notices"] == []
    assert report["spend"]["runs"] == 11 + 4 + 2
