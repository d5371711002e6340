"""The HTML pages, fetched without a browser."""

import pytest

from mdfleet.model import record_format
from mdfleet.model.record import PullRequestProgress, Record
from mdfleet.model.states import Phase, State
from mdfleet.web import render


def test_a_long_queue_is_shown_a_page_at_a_time_and_can_be_searched(fleet, dashboard):
    for number in range(120):
        fleet.file(f"t{number:03}", "done" if number % 2 else "todo").write_text(f"# Job number{number:03}\n")
    assert dashboard.get("/").text.count('class="row"') == 16
    assert [dashboard.get(f"/tasks?page={page}").text.count('class="row"') for page in (1, 2, 3)] == [50, 50, 20]
    assert dashboard.get("/tasks?q=NUMBER11").text.count('class="row"') == 10
    assert len(dashboard.get("/api/tasks?state=done&limit=7").json) == 7


def test_a_waiting_pull_request_is_linked_with_what_it_waits_for(fleet, dashboard):
    url = "https://forge.example/acme/shop/pulls/7"
    pull = PullRequestProgress("open", 7, url, waits_for="review", is_sent=True)
    fleet.file("a", "doing").write_text("# A\n")
    (fleet.queue / "notes/a").mkdir()
    record = Record(State.DOING, Phase.PULL_REQUEST, pull_request=pull)
    (fleet.queue / "notes/a/record.json").write_text(record_format.dumps(record))
    assert f"{url} waits for review" in dashboard.get("/").text
    assert f'<a href="{url}" rel="noreferrer">#7</a>' in dashboard.get("/tasks/a").text


@pytest.mark.slow
def test_experiments_and_comparisons_have_their_own_tabs(fleet, dashboard):
    fleet.commit({"score": "1\n"})
    fleet.configure(agents={"other": {"command": ["sh", "-c", "echo rival > rival.txt"]}})
    fleet.drop("tune", "echo 2 > score", metric="cat score", goal="max", paths=["score"], trials=1)
    fleet.drop("race", agent=["script", "other"], paths=["*.txt"])
    fleet.run(code=3)
    assert '<img class="card plot" src="/tasks/tune/progress.svg' in dashboard.get("/tasks/tune/experiment").text
    plot = dashboard.get("/tasks/tune/progress.svg")
    assert "<svg" in plot.text and "sandbox" in plot.headers["content-security-policy"]
    compared = dashboard.get("/tasks/race/comparison?agent=other").text
    assert "+rival" in compared and 'name="text" value="script"' in compared
    assert dashboard.get("/api/tasks/race/compare").json == fleet.json("compare", "race")
    assert "+rival" in dashboard.get("/api/tasks/race/compare?agent=other").json["diff"]
    assert dashboard.post("/api/tasks/race/pick", {"agent": 2}).json["picked"] == "other"


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "[x](javascript:alert(1))", "[x](/api/tasks)", "![x](data:image/png;base64,AA)", "<!-- x -->"]
)
def test_markdown_renders_no_raw_html_image_or_non_web_link(text):
    assert "<" not in render.prose(text).removeprefix("<p>").removesuffix("</p>\n")


@pytest.mark.slow
def test_a_finished_trial_has_a_page_and_its_gain_can_be_dropped_there(fleet, dashboard):
    fleet.commit({"score": "1\n"})
    script = "echo Thinking; echo 2 > score; mdfleet done '<b>Double</b> it'"
    fleet.drop("tune", script, metric="cat score", goal="max", paths=["score"], trials=1, holdout="cat score")
    fleet.run()
    page = dashboard.get("/tasks/tune/experiment").text
    assert "Holdout: 1 → 2" in page and 'href="/tasks/tune.trial-1/diff"' in page and "<b>Double" not in page
    assert 'src="/tasks/tune/progress.svg"' in dashboard.get("/report").text
    assert "Thinking" in dashboard.get("/tasks/tune.trial-1/log").text
    assert "+2" in dashboard.get("/api/tasks/tune.trial-1/diff").json["diff"]
    trial_page = dashboard.get("/tasks/tune.trial-1").text
    assert 'action="/api/tasks/tune/drop"' in trial_page and "Retry" not in trial_page

    assert dashboard.post("/api/tasks/tune/drop", {"trial": "1"}).json["state"] == "todo"
    assert dashboard.post("/api/tasks/tune/finish", {}).json["id"] == "tune"
    fleet.run()
    assert fleet.git("show", "main:score") == "1"
