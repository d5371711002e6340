"""Filing a task and acting on it, in Chromium at a phone's size."""

import base64
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import experiment
from support.fleet import wait_for
from support.real import steps

pytestmark = pytest.mark.slow
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
COPY_A_PICTURE = """async () => {
    const picture = await new Promise((resolve) => document.createElement("canvas").toBlob(resolve));
    await navigator.clipboard.write([new ClipboardItem({ "image/png": picture })]);
}"""
# Whether nothing covers the corners of a rectangle, such as the bottom bar, and whether they are on the screen at all.
UNCOVERED = """(element, box = element.getBoundingClientRect()) =>
    [[box.left + 8, box.top + 8], [box.right - 8, box.bottom - 8]]
        .every(([x, y]) => element.contains(document.elementFromPoint(x, y)))"""
SHOWS_LAST_LINE = f"""() => {{
    const log = document.querySelector("#log");
    const end = log.textContent.trimEnd().length;
    const range = document.createRange();
    range.setStart(log.firstChild, end - 2);
    range.setEnd(log.firstChild, end);
    return ({UNCOVERED})(log, range.getBoundingClientRect());
}}"""


def assert_on_screen(page, selector):
    elements = page.locator(selector).all()
    assert elements and page.evaluate("document.documentElement.scrollWidth") <= 390
    for element in elements:
        assert element.evaluate(f"element => ({UNCOVERED})(element)"), element.inner_text()


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).tap()


def test_a_task_is_filed_with_keys_and_photos_and_an_error_loses_nothing(fleet, dashboard, browser, tmp_path_factory):
    fleet.drop("first")
    photos = [PIXEL + os.urandom(3 * 2**20), PIXEL]
    with dashboard.page(browser, "/add") as page:
        page.get_by_label("Title").fill("Fix the layout")
        page.get_by_label("Description").fill("---\nattempts: 5\n---\nAs in the photos.")
        for name, data in [("film.mov", bytes(26 * 2**20)), *(("image.gif", photo) for photo in photos)]:
            file = tmp_path_factory.mktemp("camera") / name
            file.write_bytes(data)
            page.locator("[type=file]").set_input_files(file)
            if name == "film.mov":
                expect(page.get_by_role("alert")).to_contain_text("the limit is 25 MiB")
        for summary in page.locator("summary").all():
            summary.tap()
        page.get_by_label("Task first").check()
        page.get_by_label("Paths", exact=True).fill("web/**, docs/**")
        page.get_by_label("Timeout").fill("soon")
        page.get_by_label("Other keys").fill("not_before: 22:00")
        tap(page, "Add task")
        expect(page.get_by_role("alert")).to_contain_text("timeout")
        assert_on_screen(page, "[role=alert]")

        page.get_by_label("Timeout").fill("30m")
        tap(page, "Add task")
        page.wait_for_url("**/tasks/fix-the-layout-*")
        expect(page.locator(".attachment img")).to_have_count(2)
        expect(page.locator(".attachment img").first).to_have_js_property("naturalWidth", 1)
        task = fleet.task(page.url.rpartition("/")[2])
    assert (task["depends_on"], task["paths"]) == (["first"], ["web/**", "docs/**"])
    assert fleet.text(task["id"]).startswith("---\nattempts: 5\nnot_before: 22:00\n")
    saved = fleet.queue / "notes" / task["id"] / "attachments"
    assert [(saved / name).read_bytes() for name in ("image.gif", "image-2.gif")] == photos


def test_a_pasted_picture_is_attached_and_a_claim_by_hand_is_handed_in_or_released(fleet, dashboard, browser):
    for task in ("kept", "given-back"):
        fleet.drop(task)
        Path(fleet.json("claim", task)["worktree"], "work.txt").write_text("by hand\n")
    with dashboard.page(browser, "/add", permissions=["clipboard-read", "clipboard-write"]) as page:
        page.get_by_label("Title").fill("As in the picture")
        page.evaluate(COPY_A_PICTURE)
        page.keyboard.press("Control+V")
        expect(page.locator(".chosen")).to_contain_text("image.png")
        tap(page, "Add task")
        expect(page.locator(".attachment img")).to_have_js_property("naturalWidth", 300)

        page.on("dialog", lambda dialog: dialog.accept())
        for task, button, toast in [("kept", "Hand in", "Handed in"), ("given-back", "Release", "Released")]:
            page.goto(f"/tasks/{task}")
            tap(page, button)
            expect(page.locator("#toast")).to_contain_text(toast)
    assert fleet.state("given-back") == "todo"
    assert [file["path"] for file in dashboard.get("/api/tasks/kept/files").json] == ["work.txt"]
    assert fleet.task("kept")["phase"] != "by hand"


def test_an_edit_survives_a_mistake_a_note_and_a_reload_and_overwrites_nobody(fleet, dashboard, browser):
    fleet.file("a", "todo").write_text("\n# A\n\nUse red.\n")
    with dashboard.page(browser, "/tasks/a") as page:
        tap(page, "Edit")
        box = page.get_by_role("textbox")
        expect(box).to_have_value("\n# A\n\nUse red.\n")
        box.fill("---\npriority: soon\n---\n# A\n\nUse blue.")
        tap(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("line 2: priority")
        fleet.cli("send", "a", "Hurry")
        page.reload()
        expect(box).to_have_value("---\npriority: soon\n---\n# A\n\nUse blue.")
        box.fill("# A\n\nUse blue.")
        tap(page, "Save")
        page.wait_for_url("**/tasks/a")
        assert fleet.text("a") == "# A\n\nUse blue.\n\n## Message\n\nFrom ada:\n\nHurry\n"

        tap(page, "Edit")
        page.wait_for_url("**/edit")
        box.fill("# Mine")
        fleet.file("a").write_text("# Theirs\n")
        tap(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
        assert (box.input_value(), fleet.text("a")) == ("# Mine", "# Theirs\n")


def test_a_task_is_cancelled_filed_again_followed_up_and_undone(fleet, dashboard, browser):
    fleet.drop("a", "echo run $RUN > a.txt; await go")
    fleet.drop("b", depends_on=["a"])
    fleet.start()
    fleet.reached("go")
    with dashboard.page(browser, "/tasks/a") as page:
        tap(page, "Cancel")
        expect(page.locator("#dependents")).to_contain_text("Task b")
        tap(page, "Cancel it")
        expect(page.locator("#kept")).to_contain_text("refs/mdfleet/a/")
        page.goto("/tasks")
        assert_on_screen(page, ".pills a")
        tap(page, "Cancelled")
        page.locator("#row-a", has_text="Work kept").tap()
        tap(page, "Diff")
        expect(page.locator("#content")).to_contain_text("+run 1")

        fleet.open("go")
        tap(page, "File it again")
        fleet.until("b", "done")
        expect(page.get_by_role("button", name="Follow up")).to_be_visible()
        page.get_by_role("textbox").fill("Count again")
        tap(page, "Follow up")
        expect(page.locator("#toast")).to_contain_text("follow-up")
        expect(page.locator("aside")).to_contain_text("Count again")

        tap(page, "Diff")
        expect(page.locator(".diff .added")).to_have_text("+run 3")
        page.locator("#landings").get_by_text("Task a").tap()
        expect(page.locator(".diff .added")).to_have_text("+run 2")

        for commit in fleet.git("log", "--format=%H", "--", "a.txt").split():
            assert all('id="row-a"' in dashboard.get(f"/tasks?q={query}").text for query in (commit, commit[:7]))

        tap(page, "Undo")
        expect(page.locator("#dependents")).to_contain_text("Task b")
        tap(page, "Undo only the latest")
        page.wait_for_url("**/tasks/undo-a-*")
        fleet.until(page.url.rpartition("/")[2], "done")
    assert (fleet.repo / "a.txt").read_text() == "run 2\n"


def test_an_experiment_can_be_read_and_given_more_trials(fleet, dashboard, browser):
    experiment.drop(fleet, "idea='Cache the parsed rules, so that each is compiled only once'; gain 5", "gain -1")
    fleet.run()
    with dashboard.page(browser, "/tasks/tune/experiment") as page:
        assert_on_screen(page, ".tabs a, #buttons a")
        plot = page.locator(".plot")
        assert 'viewBox="0 32 360 ' in page.request.get(plot.evaluate("image => image.currentSrc")).text()
        assert page.locator("#content *").evaluate_all("all => all.every(e => e.scrollWidth <= 390)")
        page.locator("#trials a", has_text="Idea 2").tap()
        page.wait_for_url("**/tune.trial-2")
        tap(page, "History")
        expect(page.locator(".history")).to_contain_text("started")

        page.goto("/tasks/tune/retry")
        tap(page, "Run more trials")
        page.wait_for_url("**/tasks/tune")
        fleet.run(code=3)
        expect(page.get_by_role("button", name="Leave it done")).to_be_visible()
        assert not any(text in page.locator(".question").inner_text() for text in ("todo/", "would land"))

        tap(page, "Raise a limit")
        page.get_by_label("Trials").fill("3")
        tap(page, "Run more trials")
        page.wait_for_url("**/tasks/tune")
    assert fleet.state("tune") == "todo" and "trials: 3" in fleet.text("tune")


def test_tapping_a_comparisons_entry_brings_its_diff_on_screen(fleet, dashboard, browser):
    fleet.configure(agents={"other": {"command": ["sh", "-c", "echo rival > rival.txt"]}})
    fleet.drop("race", agent=["script", "other"], paths=["*.txt"])
    fleet.run(code=3)
    with dashboard.page(browser, "/tasks/race/comparison") as page:
        page.get_by_role("link", name="Diff: ").last.tap()
        expect(page.locator(".diff .added")).to_be_in_viewport()
        assert_on_screen(page, ".diff .added")


def test_a_real_agents_newest_log_lines_stay_on_screen_and_it_can_be_steered(fleet, dashboard, model, browser):
    fleet.configure(agent="claude", agents={"claude": model.claude(allow=["sh"])})
    gate = fleet.root / "gate.sh"
    gate.write_text('touch "$OUT/$1.reached"; until [ -e "$OUT/$1.open" ]; do sleep 0.1; done')
    chatter = [f"echo step {number} {'of a long line ' * 12}" for number in range(6)]
    fleet.drop("talk", text=steps(*chatter, f"sh {gate} first", *chatter, f"sh {gate} second"))
    fleet.start()
    fleet.reached("first")
    with dashboard.page(browser, "/tasks/talk/log") as page:
        for name in ("first", "second"):
            expect(page.locator("#log")).to_contain_text(f"gate.sh {name}")
            assert page.locator("#log").evaluate("log => log.scrollTop") > 0
            assert page.evaluate(SHOWS_LAST_LINE)
            assert_on_screen(page, ".tabs a, #buttons :is(a, button), #message button")
            fleet.open("first")
        expect(page.locator("aside")).to_contain_text("Tokens")

        page.get_by_role("textbox").fill(steps("echo steered > s.txt", 'mdfleet done "Steered"'))
        wait_for(lambda: page.evaluate(SHOWS_LAST_LINE), "the log to follow, although the message box has grown")
        tap(page, "Send now")
        expect(page.locator("#toast")).to_contain_text("interrupted")
        fleet.until("talk", "done")
    assert (fleet.repo / "s.txt").exists()
